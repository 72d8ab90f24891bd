// The operators' rules, and how much of its quota each tenant uses.

import { NONE, bytes, capital, count, duration, time } from "../format.js";
import { list } from "../list.js";
import { h, heading, meter, name, note, prose, section, shareBar } from "../parts.js";

function subjectOf({ tree, tenant }) {
  if (!tree) return `user:${tenant}`;
  return tree.store ? `hdfs://${tree.store}${tree.path}` : tree.path;
}

function termsOf(rule) {
  const size = (limit) => (limit === null ? "any amount" : bytes(limit));
  const terms = {
    keep: `fetched at ${bytes(rule.bytes_per_second)}/s`,
    expire: `after ${duration(rule.expire_seconds)}`,
    quota: `${size(rule.memory_bytes)} in memory and ${size(rule.disk_bytes)} on disk, on each node`,
  };
  return terms[rule.action] ?? NONE;
}

function stateOf(status) {
  if (status.fault) return [h("span", { class: "badge notice" }, "Fault"), h("small", {}, name(status.fault))];
  if (!status.looked_millis) return NONE;
  const looked = `${count(status.files, "file")}, at ${time(status.looked_millis)}`;
  return [status.bytes ? `${bytes(status.cached_bytes)} of ${bytes(status.bytes)} cached` : "empty", h("small", {}, looked)];
}

const RULES = {
  label: "Rules",
  noun: "rule",
  keyOf: ({ rule }) => rule.id,
  textOf: ({ rule, fault }) => [rule.id, rule.action, subjectOf(rule), fault],
  toneOf: ({ fault }) => (fault ? "notice" : ""),
  columns: {
    For: ({ rule }) => [name(subjectOf(rule)), h("small", {}, `rule ${rule.id}`)],
    Action: ({ rule }) => capital(rule.action),
    Terms: ({ rule }) => termsOf(rule),
    State: stateOf,
  },
};

const TENANTS = {
  label: "Tenants",
  noun: "tenant",
  keyOf: (tenant) => tenant.name,
  textOf: (tenant) => [tenant.name],
  columns: {
    Tenant: (tenant) => name(tenant.name),
    Memory: (tenant) => meter(tenant.memory_bytes, tenant.memory_quota_bytes),
    Disk: (tenant) => meter(tenant.disk_bytes, tenant.disk_quota_bytes),
    Hits: (tenant) => shareBar(tenant.hit_bytes / (tenant.hit_bytes + tenant.miss_bytes)),
  },
};

const draw = ({ rules: rows, tenants }) => [
  heading("Rules"),
  rows.length
    ? list({ ...RULES, rows })
    : note(prose("There is no rule. `memloop rule add` keeps a tree cached or out of the cache, or sets a quota.")),
  tenants.length > 0 && section("Quotas, over all nodes", list({ ...TENANTS, rows: tenants })),
];

export const rules = { title: "Rules", paths: ["v1/rules"], draw };
