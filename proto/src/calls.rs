//! Which of a node's calls are for operators alone, and how a log tells of them.

use crate::call::Kind;
use crate::{Call, Describe, Keys};

const MOST_NAMED: usize = 10;
const LONGEST_TEXT: usize = 500;

/// In quotes and escaped, so that it cannot end a log's line or pass for its other words.
pub fn quoted(text: &str) -> String {
    let rest = if text.chars().count() > LONGEST_TEXT { "..." } else { "" };
    format!("{:?}{rest}", String::from_iter(text.chars().take(LONGEST_TEXT)))
}

fn named(Keys { keys, paths }: &Keys) -> String {
    let some = |all: &[String]| {
        let first = all.iter().take(MOST_NAMED).map(|text| quoted(text));
        Vec::from_iter(first.chain((all.len() > MOST_NAMED).then(|| "...".into()))).join(", ")
    };
    let claimed = if paths.is_empty() {
        String::new()
    } else {
        format!(", claimed to be of {}", some(paths))
    };
    format!("{} file(s) with the keys {}{claimed}", keys.len(), some(keys))
}

impl Call {
    /// What it changes, on one line, if only an operator may make the change.
    pub fn change(&self) -> Option<String> {
        Some(match self.kind.as_ref()? {
            Kind::Warm(warm) if warm.pin => {
                let path = warm.file.as_ref().map_or("", |file| &file.path);
                format!("pin split {} of {}", warm.index, quoted(path))
            }
            Kind::Unpin(keys) => format!("unpin {}", named(keys)),
            Kind::Evict(keys) => format!("evict {}", named(keys)),
            Kind::Bypass(to) => format!("bypass {}", if to.on { "on" } else { "off" }),
            Kind::Drain(_) => "drain".into(),
            Kind::Restart(_) => "restart".into(),
            _ => return None,
        })
    }

    /// So are the calls that rules need, which look at any file as any user.
    pub fn is_for_operators(&self) -> bool {
        matches!(
            self.kind,
            Some(Kind::ListTree(_) | Kind::Describe(Describe { file: Some(_), .. }))
        ) || self.change().is_some()
    }
}
