//! Which task a JVM is, by its command line.

use crate::policy::Phase;

const MAPREDUCE_TASK: &str = "org.apache.hadoop.mapred.YarnChild";
const SPARK_EXECUTORS: [&str; 2] = [
    "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend",
    "org.apache.spark.executor.CoarseGrainedExecutorBackend",
];
const NODE_MANAGER: &str = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Checked to be of YARN's form, so it is safe as a file name.
    pub container: String,
    pub job: String,
    pub phase: Phase,
    pub number: u32,
    pub attempt: u32,
}

pub fn is_node_manager(command: &[String]) -> bool {
    command.iter().any(|word| word == NODE_MANAGER)
}

impl Identity {
    /// `None` for an application master, and for whatever else YARN runs.
    pub fn of(command: &[String], container: &str) -> Option<Self> {
        let job = job_of(container)?;
        let (phase, number, attempt) = mapreduce(command).or_else(|| spark(command))?;
        Some(Identity { container: container.to_owned(), job, phase, number, attempt })
    }
}

/// From `container_[eEPOCH_]CLUSTER_APPLICATION_ATTEMPT_N`.
fn job_of(container: &str) -> Option<String> {
    let is_number = |part: &&str| {
        (1..=20).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let rest = container.strip_prefix("container_")?;
    let (rest, count) = rest.strip_prefix('e').map_or((rest, 4), |rest| (rest, 5));
    let parts: Vec<_> = rest.split('_').collect();
    (parts.len() == count && parts.iter().all(is_number))
        .then(|| format!("application_{}_{}", parts[count - 4], parts[count - 3]))
}

fn mapreduce(command: &[String]) -> Option<(Phase, u32, u32)> {
    let [.., class, _host, _port, attempt, _jvm] = command else { return None };
    let parts: Vec<_> = attempt.split('_').collect();
    let (MAPREDUCE_TASK, ["attempt", _, _, kind, number, attempt]) = (class.as_str(), &parts[..])
    else {
        return None;
    };
    let phase = match *kind {
        "m" => Phase::Map,
        "r" => Phase::Reduce,
        _ => return None,
    };
    Some((phase, number.parse().ok()?, attempt.parse().ok()?))
}

fn spark(command: &[String]) -> Option<(Phase, u32, u32)> {
    let class = command.iter().position(|word| SPARK_EXECUTORS.contains(&word.as_str()))?;
    let id = command[class..].windows(2).find(|pair| pair[0] == "--executor-id")?;
    Some((Phase::Executor, id[1].parse().ok()?, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(command: &str, container: &str) -> Option<(String, Phase, u32, u32)> {
        let words: Vec<_> = command.split(' ').map(String::from).collect();
        Identity::of(&words, container).map(|id| (id.job, id.phase, id.number, id.attempt))
    }

    #[test]
    fn tasks_and_executors_are_recognised() {
        let job = || "application_17_0003".to_owned();
        let task = format!("java -Xmx1g {MAPREDUCE_TASK} h 1 attempt_17_0003_r_000012_1001 4");
        for container in ["container_17_0003_02_000004", "container_e09_17_0003_02_000004"] {
            assert_eq!(identity(&task, container), Some((job(), Phase::Reduce, 12, 1001)));
        }
        let executor = format!("java {} --driver-url u --executor-id 7 x", SPARK_EXECUTORS[0]);
        let found = identity(&executor, "container_17_0003_01_000002");
        assert_eq!(found, Some((job(), Phase::Executor, 7, 0)));
    }

    #[test]
    fn masters_and_malformed_ids_are_not_tasks() {
        let master = "java org.apache.hadoop.mapreduce.v2.app.MRAppMaster";
        assert_eq!(identity(master, "container_17_0003_01_000001"), None);
        let task = format!("java {MAPREDUCE_TASK} h 1 attempt_17_0003_m_000000_0 2");
        for container in ["", "container_17_3_1", "container_17_3_1_../..", "container_e_1_2_3_4"] {
            assert_eq!(identity(&task, container), None, "{container}");
        }
    }
}
