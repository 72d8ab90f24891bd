//! The keys of a loop's file, version 1. `docs/loops.md` describes them.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

pub type Text = Spanned<String>;

/// Read first, so that a later version is refused as such and not for its new keys.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: Option<Spanned<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    #[serde(rename = "version")]
    _version: i64,
    pub name: Option<String>,
    /// A number, or a placeholder for one.
    pub max_iterations: Option<Spanned<Value>>,
    #[serde(default)]
    pub invariant: Vec<Text>,
    #[serde(default)]
    pub show_counters: Vec<Counter>,
    #[serde(default)]
    pub vars: BTreeMap<Text, Value>,
    #[serde(default)]
    pub step: Vec<Step>,
    pub stop: Option<Spanned<Stop>>,
    pub setup: Option<Once>,
    pub r#final: Option<Once>,
}

/// A step before the first iteration, or after the last.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Once {
    pub command: Spanned<Command>,
    #[serde(default)]
    pub inputs: Vec<Text>,
    pub output: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: Text,
    pub command: Spanned<Command>,
    #[serde(default)]
    pub inputs: Vec<Text>,
    pub output: Option<Text>,
    #[serde(default)]
    pub after: Vec<Text>,
    #[serde(default)]
    pub reuse_map_output: Vec<Text>,
    #[serde(default)]
    pub keep: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a command as one string, or as a list of strings")]
pub enum Command {
    Shell(String),
    Words(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    pub step: Option<Text>,
    pub distance: Option<Distance>,
    pub counter: Option<Counter>,
    pub command: Option<Spanned<Command>>,
    /// A number, or a placeholder for one.
    pub threshold: Option<Spanned<Value>>,
    #[serde(default)]
    pub must_converge: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distance {
    Sum,
    Max,
    Changed,
}

impl Distance {
    pub fn name(&self) -> &'static str {
        match self {
            Distance::Sum => "sum",
            Distance::Max => "max",
            Distance::Changed => "changed",
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counter {
    pub group: String,
    pub name: String,
}
