//! Showing names from a store, a job or a node as text, never to be obeyed.

use std::fmt::Display;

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

/// As one word of a shell's command, in quotes if it needs them.
pub fn shell_word(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_=+./,:@%".contains(c);
    if !text.is_empty() && text.chars().all(is_safe) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(super::plain("é \x1b[2J\n\u{202e}"), r"é \u{1b}[2J\n\u{202e}");
    }
}
