//! `memloop level`.

use memloop_leveler::{Change, Leveler, Options};

use crate::args::{LevelArgs, Right};
use crate::{node_name, output};

pub async fn run(args: LevelArgs) -> anyhow::Result<()> {
    let state_dir = args.state.directory()?;
    if args.restore {
        let containers = memloop_leveler::restore(&state_dir)?;
        let result = serde_json::json!({ "restored_containers": containers });
        return output::report(args.json, &result, |_| {
            format!("Restored {containers} containers.")
        });
    }
    let contact = |address: &str| args.access.contact(address, Right::Operator);
    let options = Options {
        state_dir,
        interval: args.interval,
        dry_run: args.dry_run,
        only_this_node: args.node_name.is_some(),
        node: node_name::choose(args.node_name, args.coordinator.is_some())?,
        coordinator: args.coordinator.as_deref().map(contact).transpose()?,
    };
    let _log = output::start_logging();
    super::raise_file_limit();
    let stop = super::stop_signal()?;
    let leveler = Leveler::start(options)?;
    tracing::info!(
        "{}",
        if args.dry_run { "watching; nothing will be changed" } else { "levelling" }
    );
    super::announce_ready();
    let tell = move |change: &Change| match args.dry_run || args.json {
        true => {
            output::report(args.json, change, |change| format!("would set {}", describe(change)))
        }
        false => {
            tracing::debug!("set {}", describe(change));
            Ok(())
        }
    };
    leveler.run(stop, tell).await
}

fn describe(change: &Change) -> String {
    let Change { job, phase, number, attempt, lever, share, .. } = change;
    let what = match (&change.device, change.bytes_per_second) {
        (Some(device), Some(bytes)) => {
            format!("{} a second on disk {device}", output::bytes(bytes))
        }
        (Some(device), None) => format!("{share:.2} times its weight on disk {device}"),
        (None, _) if *lever == "none" => "YARN's own share".into(),
        (None, _) => format!("{share:.2} times its CPU weight"),
    };
    format!("{job} {} to {what}", output::attempt_name(phase, *number, *attempt))
}
