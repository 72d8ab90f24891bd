// The first screen: whether all is well, and what the cache has saved.

import { axisUpTo, chart } from "../charts.js";
import { NONE, bytes, count, percent, sum, time } from "../format.js";
import { table } from "../list.js";
import { figures, h, heading, link, note, section } from "../parts.js";
import { JOBS } from "./jobs.js";
import { LOOPS } from "./loops.js";
import { NODES } from "./nodes.js";

const { useState } = preactHooks;

const BARS = 60;
/** Each one's length, and that of its samples, in milliseconds. */
const SPANS = { hour: [3600e3, 5e3], week: [7 * 24 * 3600e3, 600e3] };

/** What is amiss, the worst first: each with its tone, its view and its words. */
function troubles({ conditions, failed_jobs, failed_loops, faulty_rules, store_fault }) {
  const nodes = (condition, one, many) => {
    const number = conditions[condition];
    return number && `${count(number, "node")} ${number === 1 ? one : many}`;
  };
  const all = [
    ["fault", "nodes", nodes("down", "is down", "are down")],
    ["fault", "nodes", !attached(conditions) && "No node is attached"],
    ["fault", "nodes", nodes("faulty", "has a disk fault", "have a disk fault")],
    ["notice", "nodes", nodes("bypassed", "is bypassed", "are bypassed")],
    ["notice", "nodes", nodes("full", "is full", "are full")],
    ["notice", "loops", failed_loops && `${count(failed_loops, "loop")} failed in the last hour`],
    ["notice", "jobs", failed_jobs && `${count(failed_jobs, "job")} failed in the last hour`],
    ["notice", "rules", faulty_rules && `${count(faulty_rules, "rule")} cannot be kept`],
    ["notice", null, store_fault && `The history cannot be stored: ${store_fault}`],
  ];
  return all.filter(([, , words]) => words);
}

const attached = (conditions) => sum(["serving", "full", "bypassed", "faulty"].map((name) => conditions[name] ?? 0));

function verdict(overview, isOld) {
  const all = troubles(overview);
  const tone = isOld ? "plain" : (all[0]?.[0] ?? "good");
  const title = { plain: "The cluster's state is not known", good: "All is well", notice: "Worth a look", fault: "Something is wrong" }[tone];
  const item = ([, view, words]) => h("li", {}, view ? h("a", { href: link(view) }, words) : words);
  const serving = attached(overview.conditions);
  const calm = `${["The one node is", "Both nodes are"][serving - 1] ?? `All ${count(serving, "node")} are`} serving, and nothing has failed in the last hour.`;
  return h(
    "div",
    { id: "verdict", class: `verdict ${tone}`, role: "status" },
    heading(title),
    all.length ? h("ul", {}, all.map(item)) : !isOld && h("p", {}, calm),
  );
}

const total = (samples, field) => sum(samples.map((sample) => sample[field]));

/** Whether more than a hundredth of the hits are of reads that no node has seen. */
const isAssumed = (samples) => total(samples, "assumed_hit_bytes") > total(samples, "hit_bytes") / 100;

function hitRate(samples) {
  const hits = total(samples, "hit_bytes");
  return hits / (hits + total(samples, "miss_bytes"));
}

/** Sums the samples into bars. One without any sample is from a time when no coordinator ran. */
function barsOf(samples, [span, grain], { now_millis, since_millis }) {
  const known = Math.min(span, now_millis - since_millis);
  const width = Math.max(2, Math.ceil(known / BARS / grain)) * grain;
  const last = Math.floor(now_millis / width);
  const length = Math.max(12, Math.ceil(known / width) + 1);
  const bars = Array.from({ length }, (_, index) => ({ millis: (last - length + 1 + index) * width, samples: [] }));
  samples.forEach((sample) => bars[Math.floor(sample.millis / width) - last + length - 1]?.samples.push(sample));
  return bars;
}

function Reads({ overview }) {
  const [span, setSpan] = useState("hour");
  const [samples, bars] = [overview[span], barsOf(overview[span], SPANS[span], overview)];
  const of = (field) => bars.map((bar) => (bar.samples.length ? total(bar.samples, field) : null));
  const [hits, misses] = [of("hit_bytes"), of("miss_bytes")];
  const all = hits.map((hit, index) => (hit === null ? null : hit + misses[index]));
  const named = (values) => (index) => (values[index] === null ? "not known" : bytes(values[index]));
  const isWhole = overview.since_millis <= overview.now_millis - SPANS[span][0];
  const when = isWhole ? `in the last ${span}` : `since ${time(overview.since_millis)}`;
  const choice = (name) => h("button", { "aria-pressed": name === span, onClick: () => setSpan(name) }, `Last ${name}`);
  const drawing = () =>
    chart({
      title: `${percent(hitRate(samples))} hits ${when}.`,
      summary: `${bytes(total(samples, "hit_bytes"))} came from the cache, and ${bytes(total(samples, "miss_bytes"))} from HDFS.`,
      isTime: true,
      across: { label: "From", values: bars.map((bar) => bar.millis / 1000), name: (index) => time(bars[index].millis) },
      series: [
        { label: "HDFS", tone: "miss", kind: "bars", values: all, name: named(misses) },
        { label: "The cache", tone: "hit", kind: "bars", values: hits, name: named(hits) },
      ],
      up: axisUpTo(Math.max(1024, ...all), bytes, 1024),
    });
  return [
    h("div", { class: "choices", role: "group", "aria-label": "Time span" }, Object.keys(SPANS).map(choice)),
    sum(all) ? drawing() : note(`No node has told of a read ${when}.`),
    isAssumed(samples) && note("The kernel serves programs that read a mount directly, so each cached file that they open counts as read whole."),
  ];
}

function latest(title, view, kind, rows, otherwise) {
  const all = h("p", {}, h("a", { href: link(view) }, `All ${view}`));
  return section(title, rows.length ? [table({ ...kind, rows }), all] : note(otherwise));
}

function draw(overview, isOld) {
  const { cached, conditions, hour, since_millis, total: all } = overview;
  const memory = overview.is_stored ? "" : " It forgets this when it restarts, since it has no --coordinator-state-dir.";
  const share = Number.isFinite(hitRate([all])) ? `${percent(hitRate([all]))} of all reads` : "nothing was read";
  const upTo = (samples, figure) => (isAssumed(samples) ? [h("small", { class: "before" }, "up to "), figure] : figure);
  return [
    verdict(overview, isOld),
    figures(
      ["Saved", upTo([all], bytes(all.hit_bytes)), `read from the cache, not HDFS, since ${time(since_millis)}: ${share}`],
      ["Hit rate", upTo(hour, percent(hitRate(hour))), "of the bytes read in the last hour"],
      ["Cached", cached ? bytes(cached.used_bytes) : NONE, cached && `of ${bytes(cached.limit_bytes)} in memory and on disk`],
      ["Nodes", `${attached(conditions)} of ${attached(conditions) + (conditions.down ?? 0)}`, "are attached"],
    ),
    overview.troubled_nodes.length > 0 && latest("Nodes to look at", "nodes", NODES, overview.troubled_nodes),
    section("Reads", h(Reads, { overview })),
    latest("Latest loops", "loops", LOOPS, overview.loops, "No loop has been declared or recognised."),
    latest("Latest jobs", "jobs", JOBS, overview.jobs, "No job has run with MemLoop."),
    h("p", { id: "since", class: "note colophon" }, `MemLoop ${overview.version}. The coordinator knows what has happened since ${time(since_millis)}.${memory}`),
  ];
}

export const overview = { title: "Overview", paths: ["v1/overview"], draw };
