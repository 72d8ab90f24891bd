// The small parts that every view is made of. Whatever is passed as a child is text, never markup.

import { NONE, bytes, capital, percent } from "./format.js";

export const { h } = preact;

export const link = (view, id) => `#/${view}${id === undefined ? "" : `/${encodeURIComponent(id)}`}`;

/** Text from outside, kept from reordering what is around it. */
export const name = (text) => h("bdi", {}, text);

/** Commands and settings stand between backticks. */
export const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));

export const note = (...text) => h("p", { class: "note" }, ...text);

export const section = (title, ...content) => h("section", { key: title }, h("h2", {}, title), ...content);

/** The heading takes the focus when its view opens. */
export const heading = (...title) => h("h1", { tabIndex: -1 }, ...title);

const TONES = {
  good: ["serving", "succeeded", "converged", "finished"],
  busy: ["running"],
  notice: ["bypassed", "full", "killed", "stopped", "not-converged"],
  fault: ["down", "faulty", "failed", "lost"],
};
const WORDS = { "not-converged": "Not converged", lost: "Driver lost", faulty: "Disk fault" };

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
export const wordFor = (state) => WORDS[state] ?? capital(state);

/** A node's condition, or the outcome of a job or a loop. */
export const badge = (state) => h("span", { class: `badge ${toneOf(state)}` }, wordFor(state));

/** Each piece is its class, where it starts and how wide it is, as shares of the whole. */
export function bar(pieces) {
  const piece = ([kind, start, width]) =>
    h("span", { class: kind, style: { left: `${100 * start}%`, width: `${100 * Math.min(width, 1 - start)}%` } });
  return h("span", { class: "bar", "aria-hidden": true }, pieces.filter(([, , width]) => width > 0).map(piece));
}

/** How much of a limit is used. No limit at all is `null`. */
export function meter(used, limit) {
  if (limit === null) return bytes(used);
  if (!limit) return used ? bytes(used) : "off";
  const share = used / limit;
  const whole = (text) => h("span", { class: "whole" }, text);
  return [whole(bytes(used)), " ", whole(`of ${bytes(limit)}`), bar([[share >= 0.9 ? "brim" : "hit", 0, share]])];
}

export const shareBar = (share) => (Number.isFinite(share) ? [percent(share), bar([["hit", 0, share]])] : NONE);

/** Each is a label, a figure, and what the figure means. */
export function figures(...all) {
  const one = ([label, figure, meaning]) =>
    h("div", { key: label }, h("dt", {}, label), h("dd", { class: "figure" }, figure), meaning && h("dd", { class: "note" }, meaning));
  return h("dl", { class: "figures" }, all.map(one));
}

/** Labels and their values. One whose value is false is left out. */
export function facts(all) {
  const one = ([label, value]) => value !== false && h("div", { key: label }, h("dt", {}, label), h("dd", {}, value || NONE));
  return h("dl", { class: "facts" }, Object.entries(all).map(one));
}
