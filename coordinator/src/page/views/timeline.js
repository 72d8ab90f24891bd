// A job's tasks in time, as its nodes' levelers have seen them.

import { duration } from "../format.js";
import { list } from "../list.js";
import { bar, h, name, note, prose } from "../parts.js";

const STAGES = ["start", "map", "sort", "merge", "shuffle", "reduce", "run"];

const nameOf = (task) => `${task.phase} ${task.number}${task.attempt ? `.${task.attempt}` : ""}`;
const classOf = (stage) => `stage-${STAGES.includes(stage) ? stage : "run"}`;

/** `now` is where the tasks end that still run. */
export function timeline(tasks, now) {
  if (!tasks.length) return note(prose("No task of it is known. Tasks show here if `memloop level` runs on their nodes."));
  const rows = [...tasks].sort((a, b) => a.started_millis - b.started_millis);
  const endOf = (task) => task.ended_millis || Math.max(now, task.stages.at(-1)?.millis ?? task.started_millis);
  const first = rows[0].started_millis;
  const length = Math.max(1, rows.reduce((last, task) => Math.max(last, endOf(task)), 0) - first);
  const spans = (task) =>
    task.stages.map((stage, index) => [stage.name, stage.millis, (task.stages[index + 1]?.millis ?? endOf(task)) - stage.millis]);
  const stages = (task) => [
    bar(spans(task).map(([stage, from, millis]) => [classOf(stage), (from - first) / length, millis / length])),
    h("span", { class: "unseen" }, spans(task).map(([stage, , millis]) => `${stage} ${duration(millis / 1000)}`).join(", ")),
  ];
  const columns = {
    Task: nameOf,
    Node: (task) => name(task.node),
    "Began at": (task) => duration((task.started_millis - first) / 1000),
    Took: (task) => `${duration((endOf(task) - task.started_millis) / 1000)}${task.ended_millis ? "" : " so far"}`,
    [`Stages, from 0 to ${duration(length / 1000)}`]: stages,
  };
  const used = new Set(rows.flatMap((task) => task.stages.map((stage) => stage.name)));
  const key = (stage) => h("li", {}, h("span", { class: classOf(stage) }), stage);
  const keyOf = (task) => `${task.container} ${nameOf(task)}`;
  return h(
    "div",
    { id: "timeline" },
    h("ul", { class: "legend", "aria-hidden": true }, STAGES.filter((stage) => used.has(stage)).map(key)),
    list({ label: "Tasks", noun: "task", columns, rows, keyOf, textOf: (task) => [nameOf(task), task.node], hint: "task or node" }),
  );
}
