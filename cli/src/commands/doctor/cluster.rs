//! The checks of the cluster: its coordinator, and how its nodes fit YARN's.

use std::collections::BTreeSet;
use std::path::Path;

use memloop_proto::{ClusterStatus, NodeStatus};

use super::survey::{NodeManager, Survey};
use super::{Check, Finding, file_system};
use crate::args::ClusterArgs;
use crate::nodes::Coordinator;
use crate::output::bytes;

const COORDINATOR: Check = Check("coordinator");
const RIGHTS: Check = Check("rights");
const VERSIONS: Check = Check("versions");
const JAR: Check = Check("jar");
const NAMES: Check = Check("host-names");
const MEMORY: Check = Check("memory");
const MOST_NAMED: usize = 5;

pub async fn examine(args: &ClusterArgs, installed: Option<&Path>) -> Vec<Finding> {
    let status = async { Coordinator::of(args)?.status().await };
    let (status, survey) = tokio::join!(status, Survey::take(installed));
    let mut found = vec![match &status {
        Ok(status) => {
            COORDINATOR.ok(format_args!("{} has {} node(s)", args.coordinator, status.nodes.len()))
        }
        Err(error) => COORDINATOR
            .fail(error, "start it, and give the same --secret-file and --tls-ca as its nodes"),
    }];
    found.push(match &status {
        Ok(status) if status.has_operator_secret => RIGHTS.ok("operators have a secret of their own"),
        Ok(_) => RIGHTS.warn(
            "whoever may submit a job may also pin, evict, bypass, drain and set rules",
            "give the coordinator, mounts and levelers an --operator-secret-file that submitters cannot read",
        ),
        Err(_) => RIGHTS.skip("it needs the coordinator"),
    });
    found.push(versions(status.as_ref().ok(), survey.as_ref().ok()));
    found.push(match &survey {
        Ok(survey) => jar(survey),
        Err(error) => JAR.fail(error, "put Hadoop's bin directory on PATH, and give --jar"),
    });
    let surveyed = survey.as_ref().ok();
    found.push(file_system::examine(
        surveyed.and_then(|survey| survey.file_system.as_ref()),
        surveyed.is_some_and(|survey| survey.is_on),
    ));
    found.extend(match (status, survey) {
        (_, Ok(Survey { yarn_error: Some(why), .. })) => [
            NAMES.fail(
                format_args!("YARN does not list its nodes: {why}"),
                "check yarn.resourcemanager.address in HADOOP_CONF_DIR",
            ),
            MEMORY.skip("YARN was not reached"),
        ],
        (Ok(status), Ok(survey)) => [
            names(&status.nodes, &survey.node_managers),
            memory(&status.nodes, &survey.node_managers),
        ],
        _ => [NAMES, MEMORY].map(|check| check.skip("it needs both the coordinator and Hadoop")),
    });
    found
}

fn some_of(all: impl IntoIterator<Item = impl ToString>) -> String {
    let all: Vec<_> = all.into_iter().map(|one| one.to_string()).collect();
    match all.split_at_checked(MOST_NAMED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => all.join(", "),
    }
}

fn versions(status: Option<&ClusterStatus>, survey: Option<&Survey>) -> Finding {
    let own = env!("CARGO_PKG_VERSION");
    let coordinator = status.map(|status| ("the coordinator", &status.version));
    let nodes = status.into_iter().flat_map(|its| &its.nodes).map(|its| (&*its.name, &its.version));
    let jars =
        survey.into_iter().flat_map(|its| &its.task_jars).map(|its| (&*its.path, &its.version));
    let all: Vec<_> = coordinator.into_iter().chain(nodes).chain(jars).collect();
    let others = all.iter().filter(|(_, version)| *version != own);
    let describe = |(what, version): &(&str, &String)| {
        format!("{what} is {}", if version.is_empty() { "older" } else { version })
    };
    match some_of(others.map(describe)) {
        _ if all.is_empty() => VERSIONS.skip("no other part was reached"),
        none if none.is_empty() => {
            VERSIONS.ok(format_args!("all {} parts are {own}", all.len() + 1))
        }
        others => VERSIONS.warn(
            format_args!("this program is {own}, but {others}"),
            "install one version everywhere, and restart the daemons",
        ),
    }
}

fn jar(survey: &Survey) -> Finding {
    match &survey.task_jars[..] {
        [] => JAR.warn(
            "no memloop-hadoop jar is on the tasks' class path, so each job must bring it",
            "link it into $HADOOP_HOME/share/hadoop/common/lib on every machine, or give each job -libjars",
        ),
        [jar] => JAR.ok(format_args!("tasks load {}", jar.path)),
        many => JAR.warn(
            format_args!("tasks find several: {}", some_of(many.iter().map(|jar| &jar.path))),
            "remove all but one",
        ),
    }
}

fn names(nodes: &[NodeStatus], managers: &[NodeManager]) -> Finding {
    let nodes: BTreeSet<_> = nodes.iter().map(|node| &node.name).collect();
    let hosts: BTreeSet<_> = managers.iter().map(|manager| &manager.host).collect();
    let bare = some_of(hosts.difference(&nodes));
    if !nodes.is_subset(&hosts) {
        let detail = format!(
            "no NodeManager is called {}, so no task is placed there",
            some_of(nodes.difference(&hosts))
        );
        let candidates = if bare.is_empty() { String::new() } else { format!(", such as {bare}") };
        NAMES.fail(
            detail,
            format_args!("mount with the NodeManager's exact --node-name{candidates}"),
        )
    } else if !bare.is_empty() {
        NAMES.warn(
            format_args!("no mount is attached on {bare}"),
            "run `memloop mount --coordinator` there",
        )
    } else {
        NAMES.ok(format_args!("{} node(s) match the NodeManagers", nodes.len()))
    }
}

fn memory(nodes: &[NodeStatus], managers: &[NodeManager]) -> Finding {
    let pair =
        |node| Some((node, managers.iter().find(|its| its.host == (node as &NodeStatus).name)?));
    let pairs: Vec<_> =
        nodes.iter().filter(|node| node.machine_memory_bytes > 0).filter_map(pair).collect();
    let excess = |(node, manager): &(&NodeStatus, &NodeManager)| {
        let sizes = [node.memory_limit_bytes, manager.memory_bytes, node.machine_memory_bytes];
        let [cache, yarn, machine] = sizes.map(bytes);
        (sizes[0] + sizes[1] > sizes[2]).then(|| {
            format!("{} gives {cache} to the cache and {yarn} to YARN, of {machine}", node.name)
        })
    };
    match some_of(pairs.iter().filter_map(excess)) {
        _ if pairs.is_empty() => MEMORY.skip("no node matches a NodeManager"),
        none if none.is_empty() => {
            MEMORY.ok("each node has room for both its cache and YARN's containers")
        }
        over => MEMORY.warn(
            format_args!("{over}; a busy node's cache will shrink"),
            "lower --memory or yarn.nodemanager.resource.memory-mb",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::super::State;
    use super::*;

    fn node(version: &str) -> NodeStatus {
        let (name, version) = ("w1".into(), version.into());
        NodeStatus {
            name,
            version,
            memory_limit_bytes: 4,
            machine_memory_bytes: 10,
            ..Default::default()
        }
    }

    #[test]
    fn a_node_of_another_version_is_named() {
        let status = |version| {
            let own = env!("CARGO_PKG_VERSION").into();
            ClusterStatus { nodes: vec![node(version)], version: own, ..Default::default() }
        };
        assert_eq!(versions(Some(&status(env!("CARGO_PKG_VERSION"))), None).state, State::Ok);
        assert!(versions(Some(&status("0.0.1")), None).detail.ends_with("but w1 is 0.0.1"));
    }

    #[test]
    fn the_cache_and_yarn_must_fit_the_machine_together() {
        let state = |memory_bytes| {
            memory(&[node("")], &[NodeManager { host: "w1".into(), memory_bytes }]).state
        };
        assert_eq!([6, 7].map(state), [State::Ok, State::Warn]);
    }
}
