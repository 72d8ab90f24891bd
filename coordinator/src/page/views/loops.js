// The loops, and one run of a loop.

import { axisUpTo, chart } from "../charts.js";
import { NONE, count, duration, number, sum, time } from "../format.js";
import { list } from "../list.js";
import { badge, facts, h, heading, link, name, note, section, toneOf, wordFor } from "../parts.js";
import { JOBS, took } from "./jobs.js";
import { reads } from "./reads.js";

const MOST_MARKS = 6;
const MEANINGS = {
  lost: "Its driver fell silent without an end: it was killed, or cannot reach the coordinator.",
  "not-converged": "It reached its last iteration while the distance was still above the threshold.",
  stopped: "Its driver was interrupted. The loop can be resumed.",
};

const kindOf = (run) => (run.recognised ? "recognised" : "declared");
const progress = (run) => `${run.iteration}${run.max_iterations ? ` of ${run.max_iterations}` : ""}`;
const distanceOf = (run) => number(run.iterations.at(-1)?.distance);

export const LOOPS = {
  label: "Loops",
  noun: "loop",
  hint: "name, user, output or outcome",
  keyOf: (run) => run.id,
  toneOf: (run) => toneOf(run.outcome),
  textOf: (run) => [run.name, run.user, run.output, kindOf(run), wordFor(run.outcome)],
  columns: {
    Loop: (run) => [h("a", { href: link("loops", run.id) }, name(run.name || "a loop")), h("small", {}, kindOf(run))],
    Outcome: (run) => badge(run.outcome),
    User: (run) => (run.user ? name(run.user) : NONE),
    Began: (run) => time(run.began_millis),
    Took: took,
    Iteration: progress,
    Distance: (run) => [distanceOf(run), run.threshold !== null && h("small", {}, `stops at ${number(run.threshold)}`)],
  },
};

export const loops = {
  title: "Loops",
  paths: ["v1/loops"],
  draw: ({ loops: rows }) => [
    heading("Loops"),
    note("A declared loop is run by MemLoop's driver. A recognised one is an unchanged program whose jobs repeat."),
    rows.length ? list({ ...LOOPS, rows }) : note("No loop has been declared or recognised, as far as the coordinator knows."),
  ],
};

/** A scale of powers of ten, with 0 a step below the least. Negative distances get a plain one. */
function scaleFor(values) {
  const positive = values.filter((value) => value > 0).map(Math.log10);
  if (!positive.length || values.some((value) => value < 0)) {
    const [low, high] = [Math.min(0, ...values), Math.max(1, ...values)];
    return { place: (value) => value, up: { ends: [low - (high - low) / 20, high], marks: [low, (low + high) / 2, high], name: number } };
  }
  const [least, high] = [Math.floor(Math.min(...positive)), Math.floor(Math.max(...positive)) + 1];
  const step = Math.ceil((high - least) / MOST_MARKS);
  const zero = values.includes(0) ? [least - step] : [];
  const marks = [...zero, ...Array.from({ length: Math.ceil((high - least) / step) + 1 }, (_, index) => least + index * step)];
  const name = (power) => (power < least ? "0" : Math.abs(power) < 4 ? number(10 ** power) : `1e${power}`);
  return { place: (value) => (value ? Math.log10(value) : least - step), up: { ends: [marks[0] - step / 4, marks.at(-1)], marks, name } };
}

function charts({ iterations, threshold }) {
  const across = { label: "Iteration", values: iterations.map((one) => one.number), name: (index) => String(iterations[index].number) };
  const [seconds, distances] = ["seconds", "distance"].map((field) => iterations.map((one) => one[field]));
  const times = chart({
    key: "times",
    title: "Time of each iteration.",
    summary: `The first took ${duration(seconds[0])}, and the mean is ${duration(sum(seconds) / seconds.length)}.`,
    isTime: false,
    across,
    series: [{ label: "Time", tone: "hit", kind: "bars", values: seconds, name: (index) => duration(seconds[index]) }],
    up: axisUpTo(Math.max(...seconds), (mark) => `${number(mark)} s`),
  });
  const known = distances.filter((distance) => distance !== null);
  if (!known.length) return times;
  const { place, up } = scaleFor(threshold === null ? known : [...known, threshold]);
  const series = (label, tone, kind, values) => ({
    label,
    tone,
    kind,
    values: values.map((value) => (value === null ? null : place(value))),
    name: (index) => number(values[index]),
  });
  const limit = threshold === null ? [] : [series("Threshold", "fault", "limit", distances.map(() => threshold))];
  const summary = `It went from ${number(known[0])} to ${number(known.at(-1))}.`;
  const all = [series("Distance", "hit", "line", distances), ...limit];
  return [times, chart({ key: "distance", title: "Distance.", summary, isTime: false, across, series: all, up })];
}

function draw({ status: run, jobs: rows, sum: report }) {
  if (!run) return [heading("Unknown loop"), note("The coordinator does not remember this loop. It keeps the latest 500.")];
  const hasFailed = toneOf(run.outcome) === "fault";
  const why = [MEANINGS[run.outcome], run.fault].filter(Boolean).join(" ");
  return [
    heading(name(run.name || "A loop"), " ", badge(run.outcome)),
    why && h("p", { id: "why", class: `verdict ${hasFailed ? "fault" : "notice"}` }, name(why)),
    facts({
      Kind: kindOf(run),
      User: run.user && name(run.user),
      Began: time(run.began_millis),
      Took: took(run),
      Iteration: progress(run),
      Distance: run.threshold !== null && distanceOf(run),
      Threshold: run.threshold !== null && number(run.threshold),
      [run.recognised ? "Latest output" : "Result"]: run.output && h("code", {}, name(run.output)),
      Holds: run.outcome === "running" && `${count(run.invariant_files, "invariant file")}, ${run.dependent_files} dependent`,
    }),
    section("Iterations", run.iterations.length ? h("div", { class: "pair" }, charts(run)) : note("None has finished.")),
    rows.length > 0 && reads(report),
    section("Its jobs", rows.length ? list({ ...JOBS, rows }) : note("The coordinator remembers none of its jobs.")),
  ];
}

export const loop = (id) => ({ title: "A loop", paths: [`v1/loop?${new URLSearchParams({ id })}`], draw });
