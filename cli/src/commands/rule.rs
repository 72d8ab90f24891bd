//! `memloop rule add`, `ls` and `rm`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use memloop_cachefs::store::{HadoopConf, HdfsUri, Location};
use memloop_cachefs::{Caller, DATA_DIR, mounts};
use memloop_proto::{Action, Empty, FileRef, Rule, RuleRef, RuleStatus, RuleStatuses};

use crate::args::{NewRule, Right, RuleArgs, RuleCommand};
use crate::nodes::{Coordinator, Node};
use crate::output::{self, bytes, plain};
use crate::{Usage, files, glob};

pub async fn run(command: RuleCommand) -> Result<()> {
    let operator = |args: &RuleArgs| Coordinator::with(&args.cluster, Right::Operator);
    let tell = |args: &RuleArgs, verb: &str, rule: Rule| {
        output::report(args.json, &rule, |rule| {
            let words = format!("{} {} {}", rule.action, rule.subject(), terms(rule));
            plain(format_args!("{verb} rule {}: {}", rule.id, words.trim_end()))
        })
    };
    match command {
        RuleCommand::Add(new) => {
            let (rule, args) = rule_from(new).await?;
            rule.check().map_err(|why| Usage(why.into()))?;
            tell(
                &args,
                "Added",
                operator(&args)?.ask(async |client| client.add_rule(rule).await).await?,
            )
        }
        RuleCommand::Rm { id, common } => {
            let removed = operator(&common)?
                .ask(async |client| client.remove_rule(RuleRef { id }).await)
                .await?;
            tell(&common, "Removed", removed)
        }
        RuleCommand::Ls(args) => {
            let rules = Coordinator::of(&args.cluster)?
                .ask(async |client| client.list_rules(Empty {}).await)
                .await?;
            output::report(args.json, &rules, table)
        }
    }
}

async fn rule_from(new: NewRule) -> Result<(Rule, RuleArgs)> {
    let plain = |action: Action| Rule { action: action.name().into(), ..Rule::default() };
    let (rule, path, args) = match new {
        NewRule::Keep { tree, rate } => {
            (Rule { bytes_per_second: rate, ..plain(Action::Keep) }, Some(tree.path), tree.common)
        }
        NewRule::Never(tree) => (plain(Action::Never), Some(tree.path), tree.common),
        NewRule::Expire { tree, after } => (
            Rule { expire_seconds: after.as_secs(), ..plain(Action::Expire) },
            Some(tree.path),
            tree.common,
        ),
        NewRule::Quota { in_memory: None, on_disk: None, .. } => {
            return Err(Usage("give --in-memory, --on-disk or both".into()).into());
        }
        NewRule::Quota { path, user, in_memory: memory_bytes, on_disk: disk_bytes, common } => {
            let tenant = user.unwrap_or_default();
            (Rule { tenant, memory_bytes, disk_bytes, ..plain(Action::Quota) }, path, common)
        }
    };
    let Some(path) = path else { return Ok((rule, args)) };
    if glob::has_wildcard(&path) {
        output::say("a rule takes its path as it is, and not as a glob");
    }
    let HdfsUri { authority: store, path } =
        tree_at(&path).await.with_context(|| path.display().to_string())?;
    let path =
        PathBuf::from_iter(path.components()).to_str().context("the path is not UTF-8")?.into();
    let user = Caller::this_process().hdfs_name().await;
    Ok((Rule { tree: Some(FileRef { path, store, user, key: String::new() }), ..rule }, args))
}

async fn tree_at(path: &Path) -> Result<HdfsUri> {
    let (root, rest) = match Location::parse(path).map_err(|error| Usage(error.to_string()))? {
        Location::Directory(path) => in_store(&path).await?,
        uri => (uri, PathBuf::new()),
    };
    let below = |uri: HdfsUri| HdfsUri { path: uri.path.join(&rest), ..uri };
    match root {
        Location::Hdfs(uri) if uri.authority.is_empty() => {
            let default = HadoopConf::from_environment()?.default_store();
            Ok(below(HdfsUri {
                authority: default.map(|its| its.authority).unwrap_or_default(),
                ..uri
            }))
        }
        Location::Hdfs(uri) => Ok(below(uri)),
        Location::Directory(_) => {
            Ok(HdfsUri { authority: String::new(), path: Path::new("/").join(rest) })
        }
        Location::View(uri) => match &files::behind_table(&below(uri))?[..] {
            [only] => Ok(only.clone()),
            _ => bail!("several links of the mount table lie below it; give each its own rule"),
        },
    }
}

/// The root that a path without a scheme is below, and the rest of it.
async fn in_store(path: &Path) -> Result<(Location, PathBuf)> {
    let absolute = std::path::absolute(path)?;
    for mount in mounts::list()? {
        if let Ok(rest) = absolute.strip_prefix(mount.path.join(DATA_DIR)) {
            let store = Node::Local(mount.path).status().await?.store;
            return Ok((Location::parse(store.as_ref())?, rest.into()));
        } else if absolute.starts_with(&mount.path) {
            bail!("only files under {} are cached", mount.path.join(DATA_DIR).display());
        }
    }
    let rest = path
        .strip_prefix("/")
        .map_err(|_| Usage("write it from the root, or as hdfs://...".into()))?;
    let default = HadoopConf::from_environment().ok().and_then(|conf| conf.get("fs.defaultFS"));
    let root = default.filter(|uri| uri.starts_with("viewfs:") || uri.starts_with("hdfs:"));
    Ok((Location::parse(root.as_deref().unwrap_or("/").as_ref())?, rest.into()))
}

fn terms(rule: &Rule) -> String {
    match rule.action() {
        Some(Action::Keep) => format!("at {}/s", bytes(rule.bytes_per_second)),
        Some(Action::Expire) => {
            format!(
                "after {}",
                humantime::format_duration(std::time::Duration::from_secs(rule.expire_seconds))
            )
        }
        Some(Action::Quota) => {
            let limits = [(rule.memory_bytes, "in memory"), (rule.disk_bytes, "on disk")];
            let limits = limits
                .iter()
                .filter_map(|(limit, tier)| Some(format!("{} {tier}", bytes((*limit)?))));
            Vec::from_iter(limits).join(", ")
        }
        Some(Action::Never) | None => String::new(),
    }
}

fn table(RuleStatuses { rules, .. }: &RuleStatuses) -> String {
    let row = |status: &RuleStatus| {
        let rule = status.rule.clone().unwrap_or_default();
        let progress = match status.looked_millis {
            0 => String::new(),
            _ => format!(
                "{} of {} in {} file(s)",
                bytes(status.cached_bytes),
                bytes(status.bytes),
                status.files
            ),
        };
        let [terms, progress] = [terms(&rule), progress].map(output::or_dash);
        [
            rule.id.to_string(),
            rule.action.clone(),
            rule.subject(),
            terms,
            progress,
            status.fault.clone(),
        ]
    };
    match rules.is_empty() {
        true => "There is no rule.".into(),
        false => output::table(["ID", "RULE", "FOR", "TERMS", "CACHED", ""], rules.iter().map(row)),
    }
}
