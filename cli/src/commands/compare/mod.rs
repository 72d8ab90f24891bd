//! `memloop compare`.

mod inspection;
mod own_pools;
mod printed;
mod report;
mod setups;

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memloop_proto::Sources;

use self::inspection::Verdict;
use self::own_pools::OwnPools;
use self::printed::Printed;
use self::report::{Comparison, Run};
use self::setups::{Setups, name_of};
use crate::args::CompareArgs;
use crate::nodes::Coordinator;
use crate::output;

/// Runs a command to its end with its output held back, and shows the end of that if it fails.
async fn finish(mut command: Command, advice: &str) -> Result<Printed> {
    let program = command.get_program().to_string_lossy().into_owned();
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let child = tokio::process::Command::from(command).kill_on_drop(true).spawn();
    let mut child = child.with_context(|| format!("cannot run `{program}`"))?;
    let printed = tokio::task::spawn_blocking(|| Printed::read(reader)).await??;
    let status = child.wait().await?;
    if !status.success() {
        printed.last_lines.iter().for_each(|line| output::say(format_args!("| {line}")));
        bail!("`{program}` failed ({status}){advice}");
    }
    Ok(printed)
}

async fn measure(
    args: &CompareArgs,
    setups: &Setups,
    coordinator: &Coordinator,
    own_pools: &mut OwnPools,
    is_on: bool,
    round: u32,
) -> Result<Run> {
    let name = format!("{}-{round}", name_of(is_on));
    if let Some(before) = &args.before {
        let mut shell = setups.command("sh", false);
        shell.arg("-c").arg(before);
        finish(shell, " in --before").await?;
    }
    let named =
        |words: &[String]| Vec::from_iter(words.iter().map(|word| word.replace("{run}", &name)));
    let words = named(&args.command);
    let mut command = setups.command(&words[0], is_on);
    command.args(&words[1..]);
    let advice = format!(
        " in run {name}; if its output exists, put {{run}} in that path, or remove it with --before"
    );
    if is_on && setups.has_pool {
        own_pools.begin_run(setups).await?;
    }
    let began = Instant::now();
    let mut printed = finish(command, &advice).await?;
    let seconds = began.elapsed().as_secs_f64();
    output::say(format_args!("{name} took {seconds:.1} s"));
    let (pools, others) = own_pools.end_run(setups).await?;
    printed.leave_out(pools.union(&others));

    let applications = Vec::from_iter(printed.applications);
    let mut total = None::<Sources>;
    for application in &applications {
        if let Some(more) = coordinator.explain(application).await?.total {
            total.get_or_insert_default().add_all(more);
        }
    }
    if is_on && total.is_none() {
        output::say(format_args!(
            "no node has told of a read in {name}; `memloop doctor` may say why"
        ));
    }
    let mut hdfs_bytes = printed.hdfs_bytes_read;
    if printed.counted_jobs < applications.len() {
        match inspection::hdfs_bytes_read(setups, &applications).await {
            Ok(counted) => hdfs_bytes = counted.or(hdfs_bytes),
            Err(error) => {
                output::say(format_args!("some counters of {name} are missing: {error:#}"))
            }
        }
    }
    let outputs = inspection::outputs(setups, &named(&args.same_output)).await?;
    let (hdfs_bytes, total) =
        (hdfs_bytes.or(total.map(Sources::miss_bytes)), total.unwrap_or_default());
    let (cache_bytes, hit_share, locality) =
        (total.hit_bytes(), total.hit_share(), total.locality());
    Ok(Run {
        name,
        seconds,
        applications,
        pools,
        hdfs_bytes,
        cache_bytes,
        hit_share,
        locality,
        outputs,
    })
}

/// A pool is used only if it can be stopped again.
async fn set_up(args: &CompareArgs) -> Result<Setups> {
    let setups = Setups::make(args, !args.no_pool)?;
    if !setups.has_pool {
        return Ok(setups);
    }
    match own_pools::live(&setups).await {
        Ok(others) => {
            for pool in others {
                output::say(format_args!(
                    "your pool {pool} stays; it holds containers, and may spare MemLoop's runs the \
                     start of a pool. For a fair comparison, run `memloop pool stop` first"
                ));
            }
            Ok(setups)
        }
        Err(error) => {
            output::say(format_args!("comparing without the pool: {error:#}"));
            Setups::make(args, false)
        }
    }
}

/// After a run that has failed or was interrupted.
async fn stop_leftovers(own_pools: &mut OwnPools, setups: &Setups) -> Result<()> {
    let interrupted = super::stop_signal()?;
    output::say("stopping the run's pool, once its jobs have ended; interrupt to stop waiting");
    tokio::select! {
        outcome = own_pools.end_run(setups) => outcome.map(drop),
        () = interrupted => bail!("a pool may be left; `memloop pool ls` shows it"),
    }
}

pub async fn run(args: CompareArgs) -> Result<()> {
    let coordinator = Coordinator::of(&args.cluster)?;
    coordinator.status().await?;
    let mut stop = std::pin::pin!(super::stop_signal()?);
    let setups = tokio::select! {
        setups = set_up(&args) => setups?,
        () = &mut stop => bail!("interrupted"),
    };
    let (mut runs, mut own_pools) = ([Vec::new(), Vec::new()], OwnPools::default());
    let all = async {
        for (round, is_on) in (1..=args.runs).flat_map(|round| [(round, false), (round, true)]) {
            let run = measure(&args, &setups, &coordinator, &mut own_pools, is_on, round).await?;
            runs[usize::from(is_on)].push(run);
        }
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = all => outcome,
        () = stop => Err(anyhow!("interrupted; a job that has been submitted runs on")),
    };
    if own_pools.is_in_run()
        && let Err(error) = stop_leftovers(&mut own_pools, &setups).await
    {
        output::say(format_args!("{error:#}"));
    }
    outcome?;
    let comparison = Comparison::of(runs);
    output::report(args.json, &comparison, Comparison::for_people)?;
    ensure!(comparison.outputs.is_none_or(Verdict::is_sound), "the runs' outputs are not the same");
    Ok(())
}
