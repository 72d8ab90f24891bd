//! Turns a loop's file into the driver's order, and refuses what is wrong in the file itself.
//!
//! Paths and steps carry their `origin`, so that the driver's own refusals name the line too.

mod schema;
mod vars;

use std::str::FromStr;

use memloop_proto::{CounterName, LoopOrder, LoopPath, LoopStep, LoopStop};
use toml::{Spanned, Value};

use self::schema::{Command, Counter, Loop, Once, Step, Stop, Text, Versioned};
use self::vars::Vars;
use crate::Usage;
use crate::text_file::TextFile;

const VERSION: i64 = 1;
const MOST_STEPS: usize = 200;

/// `set` overrides the file's variables.
pub fn read(file: &TextFile, set: &[(String, String)]) -> Result<LoopOrder, Usage> {
    match file.toml::<Versioned>()?.version {
        None => return Err(file.fault(0, "a loop's file starts with `version = 1`")),
        Some(version) if *version.get_ref() != VERSION => {
            return Err(file.fault(version.span().start, "this MemLoop reads only `version = 1`"));
        }
        Some(_) => {}
    }
    let declared: Loop = file.toml()?;
    let mut vars = Vars::default();
    for (name, value) in &declared.vars {
        let defined = as_text(value).and_then(|value| vars.define(name.get_ref(), value));
        defined.map_err(|why| file.fault(name.span().start, why))?;
    }
    for (name, value) in set {
        vars.set(name, value).map_err(|why| Usage(format!("--set {name}: {why}")))?;
    }
    Reader { file, declared: &declared, vars }.order()
}

fn as_text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        other => Err(format!("write text or a number; this is of the type {}", other.type_str())),
    }
}

fn counter_name(Counter { group, name }: &Counter) -> CounterName {
    CounterName { group: group.clone(), name: name.clone() }
}

struct Reader<'a> {
    file: &'a TextFile,
    declared: &'a Loop,
    vars: Vars,
}

impl Reader<'_> {
    fn order(&self) -> Result<LoopOrder, Usage> {
        let Loop { name, max_iterations, invariant, show_counters, step, stop, .. } = self.declared;
        if !(1..=MOST_STEPS).contains(&step.len()) {
            let why = format_args!("a loop has from 1 to {MOST_STEPS} [[step]] tables");
            return Err(self.file.fault(0, why));
        }
        if let (Some(stop), None) = (stop, max_iterations) {
            return Err(self.fault(stop, "[stop] needs max_iterations, above the first table"));
        }
        let iterations = "max_iterations must be a whole number of at least 1";
        let stem = self.file.path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(LoopOrder {
            name: name.as_deref().unwrap_or(&stem).into(),
            // Java's integers are signed.
            max_iterations: self.number(max_iterations, 1_i32, |&n| n >= 1, iterations)? as u32,
            invariant: self.paths(invariant)?,
            show_counters: show_counters.iter().map(counter_name).collect(),
            steps: step.iter().map(|step| self.step(step)).collect::<Result<_, _>>()?,
            stop: stop.as_ref().map(|stop| self.stop(stop)).transpose()?,
            must_converge: stop.as_ref().is_some_and(|stop| stop.get_ref().must_converge),
            setup_step: self.declared.setup.as_ref().map(|once| self.setup(once)).transpose()?,
            final_step: self
                .declared
                .r#final
                .as_ref()
                .map(|once| self.once("final", once))
                .transpose()?,
            ..LoopOrder::default()
        })
    }

    fn once(&self, name: &str, once: &Once) -> Result<LoopStep, Usage> {
        Ok(LoopStep {
            name: name.into(),
            origin: self.fault(&once.command, "").0,
            command: self.command(&once.command)?,
            inputs: self.paths(&once.inputs)?,
            output: once.output.as_ref().map(|path| self.path(path)).transpose()?,
            ..LoopStep::default()
        })
    }

    fn setup(&self, once: &Once) -> Result<LoopStep, Usage> {
        let step = self.once("setup", once)?;
        let paths = step.inputs.iter().chain(&step.output).map(|its| &its.path);
        if step.command.iter().chain(paths).any(|text| text.contains("{previous}")) {
            return Err(
                self.fault(&once.command, "[setup] is iteration 0, so it has no {previous}")
            );
        }
        Ok(step)
    }

    fn step(&self, step: &Step) -> Result<LoopStep, Usage> {
        if self.step_named(&step.name)?.name.span() != step.name.span() {
            return Err(self.fault(&step.name, format!("two steps are named '{}'", step.name)));
        }
        step.after.iter().try_for_each(|name| self.step_named(name).map(drop))?;
        Ok(LoopStep {
            name: step.name.to_string(),
            origin: self.fault(&step.name, "").0,
            command: self.command(&step.command)?,
            inputs: self.paths(&step.inputs)?,
            output: step.output.as_ref().map(|path| self.path(path)).transpose()?,
            reuse_map_output: self.paths(&step.reuse_map_output)?,
            after: step.after.iter().map(Text::to_string).collect(),
            keep: step.keep,
        })
    }

    fn stop(&self, table: &Spanned<Stop>) -> Result<LoopStop, Usage> {
        let Stop { step, distance, counter, command, threshold, .. } = table.get_ref();
        let kinds = [distance.is_some(), counter.is_some(), command.is_some()];
        if kinds.iter().filter(|&&given| given).count() != 1 {
            return Err(self.fault(table, "[stop] needs one of distance, counter and command"));
        }
        let steps = &self.declared.step;
        let measured = match step {
            Some(name) => self.step_named(name)?,
            None if steps.len() == 1 || command.is_some() => &steps[0],
            None => return Err(self.fault(table, "[stop] must name the `step` to measure")),
        };
        let finite = |number: &f64| number.is_finite();
        Ok(LoopStop {
            step: measured.name.to_string(),
            distance: distance.as_ref().map(|distance| distance.name().into()),
            counter: counter.as_ref().map(counter_name),
            command: command.as_ref().map_or(Ok(Vec::new()), |command| self.command(command))?,
            threshold: self.number(threshold, 0.0, finite, "threshold must be a number")?,
        })
    }

    fn step_named(&self, name: &Text) -> Result<&Step, Usage> {
        let steps = &self.declared.step;
        steps.iter().find(|step| step.name.get_ref() == name.get_ref()).ok_or_else(|| {
            let names: Vec<_> = steps.iter().map(|step| step.name.get_ref().as_str()).collect();
            self.fault(name, format!("unknown step '{name}'; the steps are {}", names.join(", ")))
        })
    }

    fn command(&self, command: &Spanned<Command>) -> Result<Vec<String>, Usage> {
        let words = match command.get_ref() {
            Command::Shell(line) if !line.trim().is_empty() => {
                let line = self.vars.fill(&line.replace("\r\n", "\n"), true);
                line.map(|line| vec!["sh".into(), "-ec".into(), line])
            }
            Command::Words(words) if !words.is_empty() => {
                words.iter().map(|word| self.vars.fill(word, false)).collect()
            }
            _ => Err("the command is empty".into()),
        };
        words.map_err(|why| self.fault(command, why))
    }

    fn path(&self, path: &Text) -> Result<LoopPath, Usage> {
        let filled = self.vars.fill(path.get_ref(), false).map_err(|why| self.fault(path, why))?;
        Ok(LoopPath { path: filled, origin: self.fault(path, "").0 })
    }

    fn paths(&self, paths: &[Text]) -> Result<Vec<LoopPath>, Usage> {
        paths.iter().map(|path| self.path(path)).collect()
    }

    fn number<T: FromStr>(
        &self,
        value: &Option<Spanned<Value>>,
        default: T,
        valid: fn(&T) -> bool,
        rule: &str,
    ) -> Result<T, Usage> {
        let Some(value) = value else { return Ok(default) };
        let text = as_text(value.get_ref()).and_then(|text| self.vars.fill(&text, false));
        let text = text.map_err(|why| self.fault(value, why))?;
        let number = text.trim().parse().ok().filter(valid);
        number.ok_or_else(|| self.fault(value, format!("{rule}, not '{text}'")))
    }

    fn fault<T>(&self, at: &Spanned<T>, why: impl std::fmt::Display) -> Usage {
        self.file.fault(at.span().start, why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: &str = "[[step]]\nname = 'a'\ncommand = 'true'\n";

    fn order(text: &str, set: &[(String, String)]) -> Result<LoopOrder, String> {
        let file = TextFile::of("l.toml".as_ref(), text.into());
        file.and_then(|file| read(&file, set)).map_err(|usage| usage.0)
    }

    #[test]
    fn variables_reach_commands_paths_and_numbers() {
        let text = "version = 1\nmax_iterations = '{n}'\n[vars]\nn = 3\nout = '/o'\n[[step]]\n\
                    name = 'a'\ncommand = ['job', '{out}/{iteration}']\noutput = '{out}/{iteration}'\n\
                    [stop]\ndistance = 'max'\nthreshold = 1e-9";
        let order = order(text, &[("out".into(), "/my data".into())]).unwrap();
        assert_eq!((&*order.name, order.max_iterations), ("l", 3));
        assert_eq!(order.steps[0].command, ["job", "/my data/{iteration}"]);
        let output = LoopPath { path: "/my data/{iteration}".into(), origin: "l.toml:9: ".into() };
        assert_eq!(order.steps[0].output, Some(output));
        let stop =
            r#"{"step":"a","distance":"max","counter":null,"command":null,"threshold":1e-9}"#;
        assert_eq!(serde_json::to_string(&order.stop).unwrap(), stop);
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, start) in [
            (STEP.to_owned(), "l.toml:1: a loop's file starts with"),
            ("\nversion = 2\nnew = 1".into(), "l.toml:2: this MemLoop reads only"),
            ("version = 1".into(), "l.toml:1: a loop has from 1"),
            (format!("version = 1\n{STEP}ouput = 'x'"), "l.toml:5: unknown field `ouput`"),
            (format!("version = 1\n{STEP}after = ['b']"), "l.toml:5: unknown step 'b'"),
            (format!("version = 1\n{STEP}{STEP}"), "l.toml:6: two steps are named 'a'"),
            (format!("version = 1\n{STEP}output = '{{iter}}'"), "l.toml:5: unknown placeholder"),
            (format!("version = 1\nmax_iterations = 0\n{STEP}"), "l.toml:2: max_iterations must"),
            (
                format!("version = 1\n{STEP}[setup]\ncommand = 'a {{previous}}'"),
                "l.toml:6: [setup] is",
            ),
            (
                format!("version = 1\n{STEP}[final]\noutput = 'a'"),
                "l.toml:5: missing field `command`",
            ),
            (format!("version = 1\n{STEP}[stop]\ndistance = 'sum'"), "l.toml:5: [stop] needs max_"),
            (
                format!("version = 1\nmax_iterations = 2\n{STEP}[stop]"),
                "l.toml:6: [stop] needs one",
            ),
        ] {
            let message = order(&text, &[]).unwrap_err();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
