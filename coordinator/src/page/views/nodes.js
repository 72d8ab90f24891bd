// The nodes, the worst first.

import { NONE, bytes, percent, time } from "../format.js";
import { list } from "../list.js";
import { badge, h, heading, meter, name, note, prose, toneOf, wordFor } from "../parts.js";

function state(node) {
  const detail = node.left_millis ? `${node.state}, at ${time(node.left_millis)}` : node.state;
  const more = detail.replace(/^(serving; |down: )/, "");
  return [badge(node.condition), more !== node.condition && h("small", {}, name(more))];
}

const fill = (tier) => (node) => (node[tier] ? meter(node[tier].used_bytes, node[tier].limit_bytes) : NONE);
const ifAttached = (cell) => (node) => (node.left_millis ? NONE : cell(node));

export const NODES = {
  label: "Nodes",
  keyOf: (node) => node.name,
  toneOf: (node) => toneOf(node.condition),
  columns: {
    Node: (node) => name(node.name),
    State: state,
    Memory: fill("memory"),
    "Of that, Variant": fill("variant"),
    Disk: fill("disk"),
    Hits: ifAttached((node) => [percent(node.hit_share), h("small", {}, node.passthrough ? "by passthrough" : "by page cache")]),
    Fetched: ifAttached((node) => bytes(node.fetched_bytes)),
    Load: ifAttached((node) => node.load.toFixed(2)),
  },
};

const textOf = (node) => [node.name, wordFor(node.condition), node.state];

const draw = ({ nodes: rows }) => [
  heading("Nodes"),
  note("Variant is the region for what jobs have written; it may take only a part of the memory. A full node evicts or spills to make room, which matters if jobs show evicted bytes."),
  rows.length
    ? list({ ...NODES, rows, noun: "node", textOf, hint: "name or state" })
    : note(prose("No node is attached. Mount with `--coordinator` to attach one.")),
];

export const nodes = { title: "Nodes", paths: ["v1/nodes"], draw };
