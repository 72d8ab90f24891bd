//! Draws a job's tasks as SVG: a row for each, under its phase, coloured by stage.

use std::collections::BTreeSet;

use memloop_proto::TaskStatus;
use memloop_proto::task_name;
use memloop_text::markup;

const WIDTH: f64 = 960.0;
const LABELS: f64 = 250.0;
const PLOT: f64 = WIDTH - LABELS - 30.0;
const ROW: f64 = 16.0;
const TOP: f64 = 76.0;
const PREDICTED: &str = "predicted";
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [(&str, &str); 8] = [
    ("start", "#bbbbbb"),
    ("map", "#0072b2"),
    ("sort", "#56b4e9"),
    ("merge", "#009e73"),
    ("shuffle", "#e69f00"),
    ("reduce", "#d55e00"),
    ("run", "#cc79a7"),
    (PREDICTED, "#eeeeee"),
];

/// A stage's name, start and end, in milliseconds.
type Span<'a> = (&'a str, u64, u64);

fn spans(task: &TaskStatus, now: u64) -> Vec<Span<'_>> {
    let end = if task.is_running() { now } else { task.ended_millis };
    let ends = task.stages.iter().skip(1).map(|stage| stage.millis).chain([end]);
    let past = task.stages.iter().zip(ends).map(|(stage, end)| (&*stage.name, stage.millis, end));
    let future =
        task.seconds_left.map(|left| (PREDICTED, now, now.saturating_add((left * 1e3) as u64)));
    past.chain(future).collect()
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}" {style}>{}</text>"#, markup(words))
}

fn bar(x: f64, y: f64, width: f64, stage: &str, tip: &str) -> String {
    let colour = COLOURS.iter().find(|known| known.0 == stage).map_or("#000000", |known| known.1);
    format!(
        r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="12" fill="{colour}"><title>{}</title></rect>"#,
        markup(tip)
    )
}

/// A round number of seconds that divides the axis into at most ten parts.
fn tick_seconds(seconds: f64) -> f64 {
    let power = 10f64.powf((seconds / 10.0).max(1.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|step| step * power)
        .into_iter()
        .find(|step| seconds <= step * 10.0)
        .unwrap_or(power * 10.0)
}

pub fn draw(tasks: &[TaskStatus]) -> String {
    let now = crate::epoch_millis();
    let mut rows: Vec<_> = tasks.iter().map(|task| (task, spans(task, now))).collect();
    rows.sort_by_key(|(task, _)| (&task.phase, &task.node, task.started_millis, task.number));
    let all = || rows.iter().flat_map(|(_, spans)| spans);
    let first = all().map(|span| span.1).min().unwrap_or(0);
    let seconds_at = |millis: u64| millis.saturating_sub(first) as f64 / 1e3;
    let seconds = all().map(|span| seconds_at(span.2)).fold(1.0, f64::max);
    let x_at = |time: f64| LABELS + time / seconds * PLOT;

    let (mut body, mut y) = (Vec::new(), TOP);
    for phase in rows.chunk_by(|a, b| a.0.phase == b.0.phase) {
        body.push(text(
            10.0,
            y + 14.0,
            r#"font-weight="bold""#,
            &format!("{} phase", phase[0].0.phase),
        ));
        y += ROW * 1.25;
        for (task, spans) in phase {
            body.push(text(20.0, y + 10.0, "", &format!("{} on {}", task_name(task), task.node)));
            for &(stage, from, to) in spans {
                let (from, to) = (seconds_at(from), seconds_at(to.max(from)));
                let tip = format!("{stage}: {:.1} s", to - from);
                body.push(bar(x_at(from), y, x_at(to) - x_at(from), stage, &tip));
            }
            y += ROW;
        }
    }

    let title =
        tasks.first().map_or(String::new(), |task| format!("{} {}", task.job, task.job_name));
    let mut head = vec![text(10.0, 22.0, r#"font-size="15" font-weight="bold""#, &title)];
    let used: BTreeSet<_> = all().map(|span| span.0).collect();
    for (index, (stage, _)) in COLOURS.iter().filter(|known| used.contains(known.0)).enumerate() {
        let x = LABELS + 85.0 * index as f64;
        head.extend([bar(x, 34.0, 12.0, stage, stage), text(x + 16.0, 44.0, "", stage)]);
    }
    let step = tick_seconds(seconds);
    for time in (0..=10).map(|count| f64::from(count) * step).filter(|time| *time <= seconds) {
        let x = x_at(time);
        head.push(format!(r##"<path d="M{x:.1} {TOP}V{y}" stroke="#dddddd"/>"##));
        head.push(text(x, TOP - 6.0, r#"text-anchor="middle""#, &format!("{time} s")));
    }
    let height = y + 10.0;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{}\n{}\n</svg>",
        head.join("\n"),
        body.join("\n")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_axis_has_round_steps() {
        assert_eq!(
            [3.0, 18.0, 45.0, 70.0, 4000.0].map(super::tick_seconds),
            [1.0, 2.0, 5.0, 10.0, 500.0]
        );
    }
}
