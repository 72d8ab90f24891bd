// Makes elements. Whatever is passed as a child becomes text, never markup.

function fill(element, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (...text) => html("p", {}, ...text);

export function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, ...[cell].flat())));
  return html("table", {}, row("th", header), ...rows.map((cells) => row("td", cells)));
}

export function bytes(count) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return power ? `${(count / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB` : `${count} B`;
}

export const percent = (share) => (Number.isFinite(share) ? `${Math.round(share * 100)}%` : "-");

/** One tier: Invariant's part of `limit`, then Variant's. */
export function bar(invariant, variant, limit) {
  const part = (kind, x, width) => svg("rect", { class: kind, x, width, height: 1 });
  const box = { class: "bar", viewBox: "0 0 100 1", preserveAspectRatio: "none" };
  const [first, second] = [invariant, variant].map((used) => (100 * used) / Math.max(1, limit));
  return svg("svg", box, part("invariant", 0, first), part("variant", first, second));
}

/** Points are [x, y]. An axis is its two ends and how to name a value; `limit` is a y to mark. */
export function chart({ title, width, points, across, up, limit }) {
  const [left, right, top, bottom] = [60, width - 35, 26, 130];
  const scale = ([from, to], start, end) => (value) =>
    start + ((value - from) / (to - from || 1)) * (end - start);
  const [x, y] = [scale(across.ends, left, right), scale(up.ends, bottom, top)];
  const level = (kind, at) => svg("path", { class: kind, d: `M${left} ${y(at)}H${right}` });
  const label = (at, down, anchor, text) => svg("text", { x: at, y: down, "text-anchor": anchor }, text);
  const mark = ([a, b]) =>
    svg("circle", { class: "mark", cx: x(a), cy: y(b), r: 2.5 }, svg("title", {}, `${across.name(a)}: ${up.name(b)}`));
  const [low, high] = up.ends;
  return svg(
    "svg",
    { class: "chart", width, viewBox: `0 0 ${width} 155`, role: "img", "aria-label": title },
    label(0, 12, "start", title),
    ...[low, (low + high) / 2, high].flatMap((at) => [level("grid", at), label(left - 8, y(at) + 4, "end", up.name(at))]),
    ...across.ends.map((at) => label(x(at), bottom + 18, "middle", across.name(at))),
    ...(Number.isFinite(limit) ? [level("limit", limit)] : []),
    svg("polyline", { class: "trace", points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    ...points.map(mark),
  );
}
