// Asks the coordinator for its state every two seconds, and shows it.

import { bar, bytes, chart, html, note, percent, table } from "./draw.js";

const REFRESH_MILLIS = 2000;
const MISSES = ["cold", "evicted", "changed", "misplaced", "bypassed"];
const part = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const shown = new Map();

class Refused extends Error {}

async function ask(path) {
  const secret = sessionStorage.getItem("secret");
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  const answer = await fetch(path, { headers, signal: AbortSignal.timeout(10000) });
  if (answer.status === 401) throw new Refused(secret ? "That is not the secret." : "");
  if (!answer.ok) throw new Error(answer.statusText);
  return answer;
}

/** Redraws a part only when its data has changed, so that a selection or the focus stays. */
function show(id, data, draw) {
  const text = JSON.stringify(data);
  if (shown.get(id) !== text) part(id).replaceChildren(...[draw(data)].flat());
  shown.set(id, text);
}

function nodes(all) {
  if (!all.length) return note("No node is attached. Mount with --coordinator to attach one.");
  const row = (node) => {
    const tier = (name) => {
      const used = ["invariant", "variant"].map((region) => node.regions?.[region]?.[`${name}_bytes`] ?? 0);
      const limit = node[`${name}_limit_bytes`];
      return [`${bytes(used[0])} + ${bytes(used[1])} of ${bytes(limit)}`, bar(...used, limit)];
    };
    const health = node.disk_is_suspect ? "suspect" : "out of use";
    const faults = [node.bypassed && "bypassed", node.disk_fault && `disk ${health}: ${node.disk_fault}`];
    const fault = faults.filter(Boolean).join("; ");
    const state = fault ? html("span", { class: "fault" }, fault) : node.passthrough ? "passthrough" : "page cache";
    const hits = percent(node.hit_bytes / (node.hit_bytes + node.miss_bytes));
    return [node.name, tier("memory"), tier("disk"), hits, bytes(node.store_bytes_read), node.load.toFixed(2), state];
  };
  const key = (region) => [html("span", { class: region.toLowerCase() }, "■ "), region];
  return [
    table(["Node", "Memory", "Disk", "Hits", "Fetched", "Load", "State"], all.map(row)),
    note(...key("Invariant"), " + ", ...key("Variant")),
  ];
}

function hits(samples) {
  const busy = samples.filter((one) => one.hit_bytes + one.miss_bytes > 0);
  if (!busy.length) return note("Nothing has been read in the last hour.");
  return chart({
    title: "Share of the bytes read that came from the cache, in each 5 s with any",
    width: 1000,
    points: busy.map((one) => [one.millis, one.hit_bytes / (one.hit_bytes + one.miss_bytes)]),
    across: { ends: [samples[0].millis, samples.at(-1).millis], name: (at) => new Date(at).toLocaleTimeString("en-GB") },
    up: { ends: [0, 1], name: percent },
  });
}

function loopCharts({ iterations, threshold }) {
  const across = { ends: [iterations[0].number, iterations.at(-1).number], name: String };
  const times = iterations.map((one) => [one.number, one.seconds]);
  const longest = Math.max(...times.map(([, seconds]) => seconds));
  const up = { ends: [0, longest], name: (seconds) => `${seconds.toFixed(1)} s` };
  const charts = [chart({ title: "Time of each iteration", width: 490, points: times, across, up })];
  const points = iterations.filter((one) => one.distance > 0).map((one) => [one.number, Math.log10(one.distance)]);
  if (points.length) {
    const limit = threshold > 0 ? Math.log10(threshold) : undefined;
    const powers = [...points.map(([, power]) => power), limit].filter(Number.isFinite);
    const ends = [Math.floor(Math.min(...powers)), Math.floor(Math.max(...powers)) + 1];
    const title = `Distance, on a log scale${limit === undefined ? "" : "; it stops at the dashed line"}`;
    charts.push(chart({ title, width: 490, points, across, up: { ends, name: (power) => (10 ** power).toExponential(0) }, limit }));
  }
  return html("div", { class: "charts" }, ...charts);
}

function loops([running, ended]) {
  const draw = (isRunning) => (one) => {
    const distance = one.iterations.at(-1)?.distance ?? null;
    const converged = distance !== null && one.threshold !== null && distance <= one.threshold;
    const state = isRunning ? "Running" : converged ? "Converged in" : "Ended in";
    const text = `${state} iteration ${one.iteration}${distance === null ? "" : `; distance ${distance.toPrecision(3)}`}`;
    const origin = one.recognised ? `; recognised among the jobs of ${one.user}` : "";
    return [html("h3", {}, one.name), note(text + origin), ...(one.iterations.length ? [loopCharts(one)] : [])];
  };
  const all = [...running.flatMap(draw(true)), ...ended.flatMap(draw(false))];
  return all.length ? all : note("No loop has been declared or recognised.");
}

function jobs([all, chosen]) {
  if (!all.length) return note("No job has read through the cache.");
  const row = ({ job, total, locality }) => [
    html("a", { href: `#${new URLSearchParams({ job })}`, "aria-current": job === chosen }, job),
    ...["memory", "disk", ...MISSES].map((source) => (total?.[`${source}_bytes`] ? bytes(total[`${source}_bytes`]) : "-")),
    percent(locality),
  ];
  const misses = MISSES.map((miss) => miss[0].toUpperCase() + miss.slice(1));
  return table(["Job", "From memory", "From disk", ...misses, "Locality"], all.map(row));
}

function timeline([job, drawing]) {
  if (!drawing) return note(job ? `No task of ${job} is known; memloop level must run on its nodes.` : "No job yet.");
  return html("img", { src: `data:image/svg+xml,${encodeURIComponent(drawing)}`, alt: `The tasks of ${job}` });
}

async function refresh() {
  try {
    const [status, activity] = await Promise.all(["v1/status", "v1/activity"].map(async (path) => (await ask(path)).json()));
    const job = new URLSearchParams(location.hash.slice(1)).get("job") ?? activity.jobs[0]?.job;
    const drawing = job && (await (await ask(`v1/timeline.svg?${new URLSearchParams({ job })}`)).text());
    show("nodes", status.nodes, nodes);
    show("hits", activity.samples, hits);
    show("loops", [status.loops, status.ended_loops], loops);
    show("jobs", [activity.jobs, job], jobs);
    show("timeline", [job, drawing], timeline);
    const cached = sum(status.nodes.flatMap((node) => Object.values(node.regions ?? {})).map((used) => used.memory_bytes + used.disk_bytes));
    say(`${status.nodes.length} node(s), ${bytes(cached)} cached; version ${status.version}`, "");
    [part("login").hidden, part("cluster").hidden] = [true, false];
  } catch (error) {
    const refused = error instanceof Refused;
    say(refused ? error.message : `The coordinator does not answer (${error.message}); this is its last state.`, "fault");
    if (refused) [part("login").hidden, part("cluster").hidden] = [false, true];
  }
}

function say(text, kind) {
  Object.assign(part("state"), { textContent: text, className: kind });
}

part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header takes only ASCII, as does the secret.
  sessionStorage.setItem("secret", part("secret").value.trim().replace(/[^ -~]/g, "?"));
  refresh();
});
addEventListener("hashchange", refresh);
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, REFRESH_MILLIS));
}
