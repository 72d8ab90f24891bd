// Where the bytes of a job or a loop came from, and what to do about its misses.

import { bytes, capital, percent, sum } from "../format.js";
import { list, table } from "../list.js";
import { bar, figures, h, name, note, prose, section } from "../parts.js";

const kindOf = (finding) => (finding.is_hit ? "hit" : "miss");
const sourceOf = (finding) => (finding.is_hit ? capital(finding.source) : `HDFS: ${finding.source}`);

function sources({ findings, bytes: all }) {
  const share = (finding) => [percent(finding.bytes / all), bar([[kindOf(finding), 0, finding.bytes / all]])];
  const columns = { Source: sourceOf, Bytes: (finding) => bytes(finding.bytes), Share: share };
  return table({ label: "Bytes by source", columns, rows: findings, keyOf: sourceOf });
}

function advice({ findings, reuse }) {
  const misses = findings.filter((finding) => !finding.is_hit).sort((a, b) => b.bytes - a.bytes);
  const card = (title, ...lines) => h("li", { key: title }, h("h3", {}, title), lines.map((line) => h("p", {}, line)));
  const ofMiss = (miss) => card(`${capital(miss.source)}: ${bytes(miss.bytes)}`, prose(miss.cause), prose(miss.advice));
  const ofReuse = () => reuse.text.split(reuse.flag).flatMap((piece) => [h("code", {}, name(reuse.flag)), piece]).slice(1);
  const cards = [...misses.map(ofMiss), reuse && card("Maps that repeat themselves", ofReuse())].filter(Boolean);
  return cards.length ? h("ul", { class: "cards" }, cards) : note("Nothing missed.");
}

/** `report` is that of one job, or the sum of several. */
export function reads(report) {
  if (!report.bytes) return section("Reads", note("No node has told of a read. Small jobs may read nothing through the cache."));
  const { total } = report;
  return [
    figures(
      ["Read", bytes(report.bytes), `${bytes(total.memory_bytes + total.disk_bytes)} of it from the cache`],
      ["Hit rate", percent(report.hit_share), "of the bytes came from the reader's own node"],
      ["Locality", percent(report.locality), "of the hits that the best placement would have given"],
    ),
    section("Bytes by source", sources(report)),
    section("Why it missed, and what to do", advice(report)),
  ];
}

export function readsByNode({ nodes }) {
  const missed = (its) => sum(["cold", "evicted", "changed", "misplaced", "bypassed"].map((miss) => its[`${miss}_bytes`]));
  const rows = Object.entries(nodes).sort(([, a], [, b]) => missed(b) - missed(a));
  const columns = {
    Node: ([node]) => name(node),
    Memory: ([, its]) => bytes(its.memory_bytes),
    Disk: ([, its]) => bytes(its.disk_bytes),
    HDFS: ([, its]) => bytes(missed(its)),
  };
  const kind = { label: "Bytes by node", noun: "node", columns, rows, keyOf: ([node]) => node, textOf: ([node]) => [node] };
  return rows.length > 0 && section(kind.label, list(kind));
}
