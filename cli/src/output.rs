//! Results and messages. Names from a store or a node are shown as text, never obeyed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use comfy_table::{Table, presets};
use memloop_proto::TaskStatus;
use serde::Serialize;
use tracing_subscriber::EnvFilter;

/// The other end of the pipe has closed, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the reader of the output has left")]
pub struct ReaderLeft;

/// Escapes whatever would move the cursor or reorder the line.
pub fn plain(text: impl Display) -> String {
    let special =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| if special(c) { c.escape_default().collect() } else { c.to_string() };
    text.to_string().chars().map(shown).collect()
}

/// As text within XML or HTML.
pub fn markup(text: &str) -> String {
    let text = plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// `map 3`, or `map 3.1` for its second attempt.
pub fn attempt_name(phase: &str, number: u32, attempt: u32) -> String {
    if attempt == 0 { format!("{phase} {number}") } else { format!("{phase} {number}.{attempt}") }
}

pub fn task_name(task: &TaskStatus) -> String {
    attempt_name(&task.phase, task.number, task.attempt)
}

pub fn say(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "memloop: {}", plain(message));
}

pub fn print(result: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        other => Ok(other?),
    }
}

/// Prints `value` as one line of JSON, or else what `for_people` makes of it.
pub fn report<T: Serialize>(
    json: bool,
    value: &T,
    for_people: impl FnOnce(&T) -> String,
) -> anyhow::Result<()> {
    print(if json { serde_json::to_string(value)? } else { for_people(value) })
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

pub fn or_dash(text: String) -> String {
    if text.is_empty() { "-".into() } else { text }
}

/// For the daemons. `MEMLOOP_LOG=debug` shows every refused operation with its reason.
pub fn start_logging() {
    let default = |_| EnvFilter::new("info,fuser=error,hdfs_native=warn");
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("MEMLOOP_LOG").unwrap_or_else(default))
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        .init();
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(super::plain("é \x1b[2J\n\u{202e}"), r"é \u{1b}[2J\n\u{202e}");
    }
}
