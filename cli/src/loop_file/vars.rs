//! Placeholders: `{name}` stands for a variable. The driver fills in the two of its own.

use std::cell::Cell;
use std::collections::BTreeMap;

const OF_THE_DRIVER: [&str; 2] = ["iteration", "previous"];
/// In all of a file's placeholders together.
const MOST_FILLED_MIB: usize = 16;

#[derive(Default)]
pub struct Vars {
    values: BTreeMap<String, String>,
    filled_bytes: Cell<usize>,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// Whether a shell reads it as the same plain text in any kind of quotes, and in none.
fn is_inert(value: &str) -> bool {
    let bare =
        OF_THE_DRIVER.iter().fold(value.to_owned(), |v, n| v.replace(&format!("{{{n}}}"), "0"));
    !bare.is_empty() && bare.chars().all(|c| c.is_alphanumeric() || "_-+./:,=@%".contains(c))
}

impl Vars {
    pub fn define(&mut self, name: &str, value: String) -> Result<(), String> {
        if !is_name(name) || OF_THE_DRIVER.contains(&name) {
            return Err(format!(
                "'{name}' cannot name a variable; use letters, digits, '_' and '-', and neither \
                 'iteration' nor 'previous'"
            ));
        }
        self.values.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let slot = self.values.get_mut(name).ok_or_else(|| format!("[vars] has no '{name}'"))?;
        value.clone_into(slot);
        Ok(())
    }

    /// `${name}` is left to the shell or to Hadoop, and `{{name}}` gives `{name}`.
    pub fn fill(&self, text: &str, for_shell: bool) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            filled += before;
            rest = match after.split_once('}') {
                Some((name, tail)) if is_name(name) && !before.ends_with('$') => {
                    if filled.ends_with('{') && tail.starts_with('}') {
                        filled += name;
                    } else {
                        filled += &self.value_of(name, for_shell)?;
                    }
                    tail
                }
                _ => {
                    filled.push('{');
                    after
                }
            };
        }
        Ok(filled + rest)
    }

    fn value_of(&self, name: &str, for_shell: bool) -> Result<String, String> {
        let value = self.values.get(name);
        self.filled_bytes.set(self.filled_bytes.get() + value.map_or(0, String::len));
        match value {
            _ if self.filled_bytes.get() > MOST_FILLED_MIB << 20 => {
                Err(format!("the placeholders stand for more than {MOST_FILLED_MIB} MiB of text"))
            }
            None if OF_THE_DRIVER.contains(&name) => Ok(format!("{{{name}}}")),
            None => Err(format!(
                "unknown placeholder {{{name}}}; add it to [vars], or write {{{{{name}}}}} for the \
                 braces themselves"
            )),
            Some(value) if for_shell && !is_inert(value) => Err(format!(
                "{{{name}}} is '{value}', which a shell would not take as plain text; write the \
                 command as a list of words"
            )),
            Some(value) => Ok(value.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(text: &str, value: &str, for_shell: bool) -> Result<String, String> {
        let mut vars = Vars::default();
        vars.define("out", value.into())?;
        vars.fill(text, for_shell)
    }

    #[test]
    fn only_placeholders_change() {
        let text = "{out}/{previous} ${HOME} {a,b} awk '{{print}}' '{ x }' {";
        let filled = "/o/{iteration}/{previous} ${HOME} {a,b} awk '{print}' '{ x }' {";
        assert_eq!(fill(text, "/o/{iteration}", true).unwrap(), filled);
    }

    #[test]
    fn a_small_file_cannot_fill_memory() {
        let refusal = fill(&"{out}".repeat(100_000), &"x".repeat(500_000), false).unwrap_err();
        assert!(refusal.contains("more than 16 MiB"));
    }

    #[test]
    fn a_value_never_becomes_shell_syntax() {
        for value in ["a b", "a;b", "$(x)", "`x`", "a'b", "*", "a\nb", "", "{a,b}"] {
            assert!(
                fill("ls {out}", value, true).unwrap_err().contains("list of words"),
                "{value}"
            );
            assert_eq!(fill("{out}", value, false).unwrap(), value);
        }
    }
}
