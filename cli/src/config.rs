//! The configuration file. Its keys are the long flags, and its values become their defaults, so
//! a flag or an environment variable overrides it and nothing is declared twice.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches, Parser};
use toml::{Spanned, Value};

use crate::Usage;
use crate::args::Cli;
use crate::output::LONGEST_MESSAGE;
use crate::text_file::TextFile;

const DEFAULT_FILE: &str = "/etc/memloop/memloop.toml";

pub fn parse_command_line() -> anyhow::Result<Cli> {
    let cli = Cli::try_parse().or_else(|error| match error.to_string() {
        long if error.kind() == ErrorKind::ValueValidation && long.len() > LONGEST_MESSAGE => {
            Err(Usage(long))
        }
        _ => error.exit(),
    })?;
    let default = || Some(PathBuf::from(DEFAULT_FILE)).filter(|path| path.exists());
    let Some(path) = cli.config.clone().or_else(default) else { return Ok(cli) };
    let command = with_defaults(Cli::command(), &TextFile::read(&path)?)?;
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

fn flags_below(command: &Command) -> Vec<&Arg> {
    command.get_subcommands().flat_map(|its| its.get_arguments().chain(flags_below(its))).collect()
}

fn with_default(command: Command, name: &str, flag: &Arg, text: &str) -> Command {
    command.mut_subcommands(|subcommand| {
        // So that a unit file can say `memloop mount` and no more.
        let takes_operands = ["mount", "restart"].contains(&subcommand.get_name());
        let is_it = |arg: &Arg| {
            arg.get_long() == flag.get_long() || (takes_operands && arg.get_id() == name)
        };
        let subcommand = subcommand.mut_args(|arg| match is_it(&arg) {
            true => arg.default_value(text.to_owned()),
            false => arg,
        });
        with_default(subcommand, name, flag, text)
    })
}

fn with_defaults(mut command: Command, file: &TextFile) -> Result<Command, Usage> {
    let flags = flags_below(&command).into_iter();
    let flags: BTreeMap<_, _> =
        flags.filter_map(|arg| Some((arg.get_long()?.replace('-', "_"), arg.clone()))).collect();
    let mut seen = Vec::new();
    for (key, value) in file.toml::<BTreeMap<Spanned<String>, Value>>()? {
        let fault = |why: String| file.fault(key.span().start, why);
        let name = key.get_ref().replace('-', "_");
        let Some(flag) = flags.get(&name) else {
            let known = flags.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(fault(format!("unknown key '{key}'; the keys, in no table, are {known}")));
        };
        if seen.contains(&name) {
            return Err(fault(format!("'{name}' is set twice")));
        }
        let text =
            checked(flag, value, &file.path).map_err(|why| fault(format!("{key}: {why}")))?;
        command = with_default(command, &name, flag, &text);
        seen.push(name);
    }
    Ok(command)
}

/// The value as it would be written after the flag, if the flag takes it.
fn checked(flag: &Arg, value: Value, file: &Path) -> Result<String, String> {
    let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
    let text = match value {
        Value::Boolean(on) if is_switch => return Ok(on.to_string()),
        _ if is_switch => return Err("write true or false, without quotes".into()),
        Value::String(text) => text,
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => {
            return Err(format!(
                "write text or a number; this is of the type {}",
                other.type_str()
            ));
        }
    };
    let trial = Arg::new("value").long("value").value_parser(flag.get_value_parser().clone());
    Command::new("trial")
        .arg(trial)
        .try_get_matches_from(["", &format!("--value={text}")])
        .map_err(|error| match std::error::Error::source(&error) {
            Some(why) => format!("invalid value '{text}': {why}"),
            None => format!("invalid value '{text}'"),
        })?;
    let names = flag.get_value_names().unwrap_or_default();
    let is_path =
        |name: &str| ["DIR", "FILE"].contains(&name) || (name == "STORE" && !text.contains(':'));
    if names.iter().any(|name| is_path(name)) {
        return Ok(file.with_file_name(text).to_string_lossy().into_owned());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::{self, MountArgs};

    fn mount(toml: &str, flags: &[&str]) -> Result<Box<MountArgs>, String> {
        let file = TextFile::of("/etc/m.toml".as_ref(), toml.into()).map_err(|usage| usage.0)?;
        let command = with_defaults(Cli::command(), &file).map_err(|usage| usage.0)?;
        let matches = command.get_matches_from([&["memloop", "mount", "s", "m"], flags].concat());
        match Cli::from_arg_matches(&matches).unwrap().command {
            args::Command::Mount(args) => Ok(args),
            _ => unreachable!(),
        }
    }

    #[test]
    fn the_file_gives_defaults_and_a_flag_overrides_them() {
        let toml = "\u{feff}memory = '1g'\r\ndisk = 0\r\ncache-dir = 'c'\r\nvariant_share = 0.25\r\n\
                    foreground = true\r\nlisten = '127.0.0.1:1'\r\n";
        let args = mount(toml, &["--memory", "2g"]).unwrap();
        assert_eq!((args.memory, args.variant_share), (Some(2 << 30), 0.25));
        assert_eq!(args.disk.unwrap().0, [(None, 0)]);
        assert_eq!((args.cache_dir, args.foreground), (Some("/etc/c".into()), true));
    }

    proptest::proptest! {
        #[test]
        fn a_size_reads_the_same_however_the_file_is_saved(
            count in 1u64..1000,
            unit in "(g|G|GiB|gib| GiB|  g)",
            (bom, end, quote, pad) in ("\u{feff}?", "(\n|\r\n|| # note\r\n)", "['\"]", "[ \t]{0,2}"),
        ) {
            let toml = format!("{bom}{pad}memory{pad}={pad}{quote}{pad}{count}{unit}{quote}{end}");
            assert_eq!(mount(&toml, &[]).unwrap().memory, Some(count << 30));
        }

        #[test]
        fn any_text_is_read_or_refused_with_its_line(toml in "(memory|disk|=|'|4g|\\[|\\]|\n|\r|é|\\.| ){0,12}") {
            if let Err(message) = mount(&toml, &[]) {
                let line: usize = message.split(':').nth(1).unwrap().parse().unwrap();
                assert!(message.starts_with("/etc/m.toml:") && line <= toml.split('\n').count());
            }
        }
    }

    #[test]
    fn a_fault_names_the_file_the_line_and_the_cause() {
        for (toml, start) in [
            ("\nmemroy = '1g'", "/etc/m.toml:2: unknown key 'memroy'"),
            ("disk = 0\nmemory = 'lots'", "/etc/m.toml:2: memory: invalid value 'lots': write a"),
            ("\n\nmemory = 4g", "/etc/m.toml:3: "),
            ("foreground = 'yes'", "/etc/m.toml:1: foreground: write true or false"),
            ("cache-dir = 'a'\ncache_dir = 'b'", "/etc/m.toml:2: 'cache_dir' is set twice"),
        ] {
            let message = mount(toml, &[]).err().unwrap();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
