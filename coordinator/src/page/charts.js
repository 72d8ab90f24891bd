// Charts, which uPlot draws. Each comes with its figures as a table, for those who cannot see it.

import { table } from "./list.js";
import { h } from "./parts.js";

const { useEffect, useRef, useState } = preactHooks;

const HEIGHT = 220;
const FONT = "13px system-ui, sans-serif";

const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function optionsFor(latest) {
  const { across, series, isTime } = latest();
  const axis = { stroke: colour("faint"), font: FONT, grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const shown = (name) => (_plot, _value, _series, index) => (index === null ? "–" : name(index));
  const drawn = ({ label, tone, kind }, number) => ({
    label,
    stroke: colour(tone),
    value: shown((index) => latest().series[number].name(index)),
    ...(kind === "bars" && { fill: colour(tone), width: 0, paths: uPlot.paths.bars({ size: [0.85, 40] }), points: { show: false } }),
    ...(kind === "line" && { width: 2, points: { size: 6, fill: colour(tone) } }),
    ...(kind === "limit" && { width: 1.5, dash: [6, 4], points: { show: false } }),
  });
  const padded = () => {
    const { values } = latest().across;
    const half = (values.length > 1 ? values[1] - values[0] : 1) / 2;
    return [values[0] - half, values.at(-1) + half];
  };
  const clock = [[86400, "{MMM} {D}"], [60, "{HH}:{mm}"], [1, "{HH}:{mm}:{ss}"]].map((step) => [...step, ...Array(6).fill(null), 1]);
  return {
    height: HEIGHT,
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { x: { time: isTime, range: padded }, y: { range: () => latest().up.ends } },
    series: [{ label: across.label, value: shown((index) => latest().across.name(index)) }, ...series.map(drawn)],
    axes: [
      { ...axis, grid: { show: false }, space: 70, size: 30, ...(isTime ? { values: clock } : { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] }) },
      { ...axis, size: 72, splits: () => latest().up.marks, values: (_plot, marks) => marks.map(latest().up.name) },
    ],
  };
}

function Chart(props) {
  const [box, plot, latest] = [useRef(), useRef(), useRef()];
  const [isOpen, setOpen] = useState(false);
  const { title, summary, across, series } = (latest.current = props);
  const data = [across.values, ...series.map((one) => one.values)];
  useEffect(() => {
    const drawn = new uPlot({ ...optionsFor(() => latest.current), width: box.current.clientWidth }, data, box.current);
    const watch = new ResizeObserver(() => drawn.setSize({ width: box.current.clientWidth, height: HEIGHT }));
    watch.observe(box.current);
    drawn.root.ariaHidden = true;
    plot.current = drawn;
    return () => {
      watch.disconnect();
      drawn.destroy();
    };
  }, [series.length]);
  useEffect(() => plot.current.setData(data), [JSON.stringify(data)]);
  const columns = Object.fromEntries([across, ...series].map((one) => [one.label, one.name]));
  const rows = [...across.values.keys()];
  return h(
    "figure",
    {},
    h("figcaption", {}, h("strong", {}, title), " ", h("span", { class: "note" }, summary)),
    h("div", { ref: box, class: "chart", role: "img", "aria-label": `${title} ${summary}` }),
    h(
      "details",
      { onToggle: (event) => setOpen(event.target.open) },
      h("summary", {}, "Show as a table"),
      isOpen && table({ label: title, columns, rows, keyOf: (index) => across.values[index] }),
    ),
  );
}

/**
 * `across` and each of `series` have a `label`, `values`, and a `name` for the value at an index. A
 * series also has a `tone`, and is of the `kind` bars, line or limit. `up` is the upright axis: its
 * two `ends`, its `marks`, and a `name` for a mark.
 */
export const chart = (props) => h(Chart, props);

/** An upright axis from 0 to at least `most`, in round steps of a power of `base`. */
export function axisUpTo(most, name, base = 10) {
  const unit = base ** Math.floor(Math.log(most || 1) / Math.log(base));
  const rough = (most || 1) / unit / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = unit * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const marks = Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, index) => index * step);
  return { ends: [0, marks.at(-1)], marks, name };
}
