// Tables. On a narrow screen each row becomes a card, so the roles are spelt out for screen readers.

import { NONE, count } from "./format.js";
import { h, note } from "./parts.js";

const { useState } = preactHooks;

const PAGE_ROWS = 50;
/** By list, so that going back finds it as it was left. */
const remembered = new Map();

/** `columns` maps each title to what makes its cell. The first column names the row. */
export function table({ label, columns, rows, keyOf, toneOf = () => "" }) {
  const [[, first], ...rest] = Object.entries(columns);
  const title = (text) => h("th", { role: "columnheader", scope: "col" }, text);
  const cell = (text, content) => h("td", { role: "cell", "data-title": text, class: content === NONE ? "none" : null }, content);
  const line = (row) =>
    h(
      "tr",
      { role: "row", key: keyOf(row), class: toneOf(row) },
      h("th", { role: "rowheader", scope: "row" }, first(row)),
      rest.map(([text, make]) => cell(text, make(row))),
    );
  return h(
    "table",
    { role: "table", "aria-label": label },
    h("thead", { role: "rowgroup" }, h("tr", { role: "row" }, Object.keys(columns).map(title))),
    h("tbody", { role: "rowgroup" }, rows.map(line)),
  );
}

function List({ id, noun, textOf, hint, ...kind }) {
  const [state, setState] = useState(remembered.get(id) ?? { search: "", shown: PAGE_ROWS });
  const change = (changed) => {
    remembered.set(id, changed);
    setState(changed);
  };
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (row) => {
    const text = textOf(row).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const found = words.length ? kind.rows.filter(matches) : kind.rows;
  const onInput = (event) => change({ search: event.target.value, shown: PAGE_ROWS });
  const showMore = ({ target }) => {
    // The focus goes to the first new row, also because this button may go.
    const rows = target.parentElement.querySelector("tbody").children;
    change({ ...state, shown: state.shown * 2 });
    requestAnimationFrame(() => Object.assign(rows[state.shown], { tabIndex: -1 }).focus());
  };
  const all = count(kind.rows.length, noun);
  const search = h(
    "div",
    { class: "search", role: "search", "aria-label": kind.label },
    h("label", {}, `Search ${noun}s`, h("input", { type: "search", value: state.search, placeholder: hint, onInput })),
    h("span", { class: "note" }, words.length ? `${found.length} of ${all}` : all),
    h("span", { class: "unseen", role: "status" }, words.length ? `${found.length} found` : ""),
  );
  return h(
    "div",
    {},
    (kind.rows.length > 1 || words.length > 0) && search,
    found.length ? table({ ...kind, rows: found.slice(0, state.shown) }) : note(`No ${noun} matches.`),
    found.length > state.shown && h("button", { class: "more", onClick: showMore }, `Show more (${found.length - state.shown} left)`),
  );
}

/** A table that can be searched, and shows its rows a page at a time. `textOf` gives a row's words. */
export function list(kind) {
  const id = `${location.hash} ${kind.label}`;
  return h(List, { ...kind, id, key: id });
}
