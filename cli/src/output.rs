//! Results and messages. Names from a store or a node are shown as text, never obeyed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use comfy_table::{Table, presets};
pub use memloop_proto::{attempt_name, task_name};
pub use memloop_text::{markup, plain};
use serde::Serialize;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

const MOST_WAITING_LOG_LINES: usize = 10_000;

pub const LONGEST_MESSAGE: usize = 2000;

/// The other end of the pipe has closed, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the reader of the output has left")]
pub struct ReaderLeft;

/// A message may quote a value of any length. What failed is at its start, and why at its end.
fn shortened(message: String) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message;
    }
    let head = &message[..message.floor_char_boundary(LONGEST_MESSAGE / 4)];
    let tail = &message[message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 4)..];
    format!("{head}[...]{tail}")
}

pub fn say(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "memloop: {}", shortened(plain(message)));
}

pub fn print(result: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        other => Ok(other?),
    }
}

/// `value` as one line of JSON, or else what `for_people` makes of it.
pub fn render<T: Serialize>(
    json: bool,
    value: &T,
    for_people: impl FnOnce(&T) -> String,
) -> anyhow::Result<String> {
    Ok(if json { serde_json::to_string(value)? } else { for_people(value) })
}

pub fn report<T: Serialize>(
    json: bool,
    value: &T,
    for_people: impl FnOnce(&T) -> String,
) -> anyhow::Result<()> {
    print(render(json, value, for_people)?)
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(plain)));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().iec().to_string()
}

/// `-` for a share of nothing.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share))
}

pub fn or_dash(text: String) -> String {
    if text.is_empty() { "-".into() } else { text }
}

/// For the daemons. `MEMLOOP_LOG=debug` shows every refused operation with its reason.
/// A thread writes the log, so that a disk that hangs holds up nothing else. Keep the result until the
/// end, when it waits a moment for the last lines.
pub fn start_logging() -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MOST_WAITING_LOG_LINES);
    let (log, flusher) = queue.finish(io::stderr());
    // Its writer warns of lost data after a close that has succeeded, if we did not wait for the answer.
    let default = |_| EnvFilter::new("info,fuser=error,hdfs_native=warn,hdfs_native::file=error");
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("MEMLOOP_LOG").unwrap_or_else(default))
        .with_ansi(io::stderr().is_terminal())
        .with_writer(log)
        // The log may be on a disk that has failed, and saying so there would panic.
        .log_internal_errors(false)
        .init();
    flusher
}
