// The page's frame: which view is open, signing in, and saying when what is shown is old.

import { useAnswers, useSecret } from "./calls.js";
import { time } from "./format.js";
import { h, heading, link, note } from "./parts.js";
import { job, jobs } from "./views/jobs.js";
import { loop, loops } from "./views/loops.js";
import { nodes } from "./views/nodes.js";
import { overview } from "./views/overview.js";
import { rules } from "./views/rules.js";

const { useEffect, useRef, useState } = preactHooks;

/** Each has a `title`, the `paths` that it asks for, and `draw` for their answers. */
const TABS = { overview, nodes, jobs, loops, rules };
const DETAILS = { jobs: job, loops: loop };

function routeOf(hash) {
  const linked = new URLSearchParams(hash.slice(1)).get("job");
  const [, tab, id] = linked ? ["", "jobs", encodeURIComponent(linked)] : hash.split("/");
  if (!Object.hasOwn(TABS, tab)) return { tab: "overview", view: overview };
  // Unlike decodeURIComponent, this never throws.
  const decoded = new URLSearchParams(`id=${id ?? ""}`).get("id");
  return { tab, view: decoded && DETAILS[tab] ? DETAILS[tab](decoded) : TABS[tab] };
}

function useHash() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return hash;
}

function SignIn({ signIn }) {
  const [failure, setFailure] = useState("");
  const field = useRef();
  useEffect(() => field.current.focus(), []);
  const onSubmit = async (event) => {
    event.preventDefault();
    const [typed] = [field.current.value, (field.current.value = "")];
    setFailure("");
    setFailure((await signIn(typed)) ?? "");
  };
  const input = { id: "secret", type: "password", autocomplete: "current-password", required: true, ref: field };
  return h(
    "form",
    { onSubmit },
    heading("Sign in"),
    note("Give the secret that the coordinator has in its ", h("code", {}, "--secret-file"), ". Only this tab keeps it."),
    h("label", {}, "The coordinator's secret", h("input", input)),
    h("button", { class: "primary" }, "Show the cluster"),
    h("p", { role: "alert", class: "failure" }, failure),
  );
}

function Page() {
  const hash = useHash();
  const { tab, view } = routeOf(hash);
  const { secret, signIn, signOut } = useSecret();
  const [isPaused, setPaused] = useState(false);
  const { answers, answeredAt, isOut, isRefused } = useAnswers(view.paths, secret, isPaused);
  const [main, focused] = [useRef(), useRef(hash)];
  useEffect(() => void (isRefused && signOut()), [isRefused]);
  useEffect(() => {
    document.title = `${isOut ? "No answer · " : ""}${view.title} · MemLoop`;
    if (isRefused) focused.current = null;
    if (answers && focused.current !== hash) {
      focused.current = hash;
      scrollTo(0, 0);
      main.current.querySelector("h1").focus({ preventScroll: true });
    }
  });

  const tabLink = ([key, { title }]) => h("a", { href: link(key), "aria-current": key === tab ? "page" : null }, title);
  const since = answers ? ` This is how things were at ${time(answeredAt)}.` : "";
  const header = h(
    "header",
    {},
    h(
      "div",
      { class: "top" },
      h("a", { class: "brand", href: link("overview") }, "MemLoop"),
      !isRefused && h("nav", { "aria-label": "Views" }, Object.entries(TABS).map(tabLink)),
      h(
        "div",
        { class: "controls" },
        !isRefused && h("button", { onClick: () => setPaused(!isPaused) }, isPaused ? "Resume updates" : "Pause updates"),
        secret && h("button", { onClick: signOut }, "Sign out"),
      ),
    ),
    h("p", { id: "outage", role: "alert" }, isOut && `The coordinator does not answer.${since} Jobs go on without it.`),
    h("p", { id: "paused", role: "status" }, isPaused && !isOut && `Updates are paused.${since}`),
  );
  const content = isRefused ? h(SignIn, { signIn }) : answers ? view.draw(...answers, isOut) : !isOut && note("Loading…");
  return [header, h("main", { ref: main, class: isOut ? "old" : "" }, h("div", { key: hash }, content))];
}

preact.render(h(Page), document.getElementById("page"));
