// The jobs, and one job.

import { NONE, bytes, duration, time } from "../format.js";
import { list } from "../list.js";
import { badge, facts, h, heading, link, name, note, section, shareBar, toneOf, wordFor } from "../parts.js";
import { reads, readsByNode } from "./reads.js";
import { timeline } from "./timeline.js";

const asJob = (id) => id.replace(/^application_/, "job_");
const idOf = (job) => (job.is_mapreduce ? asJob(job.job) : job.job);

/** Of a job or a loop. */
export const took = (run) => duration(Math.max(0, run.last_millis - run.began_millis) / 1000);

function loopOf(job) {
  const place = job.iteration ? `iteration ${job.iteration}` : "set-up";
  return job.loop_id && [h("a", { href: link("loops", job.loop_id) }, name(job.loop_name || "a loop")), h("small", {}, place)];
}

export const JOBS = {
  label: "Jobs",
  noun: "job",
  hint: "name, user, id, loop or outcome",
  keyOf: (job) => job.job,
  toneOf: (job) => toneOf(job.outcome),
  textOf: (job) => [job.name, job.user, job.job, asJob(job.job), job.loop_name, job.pool, wordFor(job.outcome)],
  columns: {
    Job: (job) => [h("a", { href: link("jobs", job.job) }, name(job.name || idOf(job))), job.name && h("small", {}, name(idOf(job)))],
    Outcome: (job) => badge(job.outcome),
    User: (job) => (job.user ? name(job.user) : NONE),
    Began: (job) => time(job.began_millis),
    Took: (job) => [took(job), job.pool && h("small", {}, "in a pool")],
    Loop: (job) => loopOf(job) || NONE,
    Read: (job) => (job.bytes ? bytes(job.bytes) : NONE),
    Hits: (job) => shareBar(job.hit_share),
  },
};

export const jobs = {
  title: "Jobs",
  paths: ["v1/jobs"],
  draw: ({ jobs: rows }) => [
    heading("Jobs"),
    rows.length ? list({ ...JOBS, rows }) : note("No job has run with MemLoop, as far as the coordinator knows."),
  ],
};

function draw(report, { tasks }) {
  if (!report.began_millis) {
    return [heading(name(report.job)), note("The coordinator does not remember this job. It keeps the latest 500.")];
  }
  const silence = "Nobody has told of its end. Only a MapReduce client that waits for its job does.";
  return [
    heading(name(report.name || idOf(report)), " ", badge(report.outcome)),
    report.outcome === "unknown" && note(silence),
    facts({
      Id: name(idOf(report)),
      User: report.user && name(report.user),
      Began: time(report.began_millis),
      Took: took(report),
      Loop: loopOf(report) || false,
      "Ran in": report.is_mapreduce && (report.pool ? ["the pool ", name(report.pool)] : "an application of its own"),
    }),
    reads(report),
    section("Timeline", timeline(tasks, report.last_millis)),
    readsByNode(report),
  ];
}

export function job(id) {
  const query = new URLSearchParams({ job: id.replace(/^job_/, "application_") });
  return { title: id, paths: [`v1/explain?${query}`, `v1/timeline?${query}`], draw };
}
