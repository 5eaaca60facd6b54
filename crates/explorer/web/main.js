// Shows the view that the URL names.

import { cancelAll, embedded, files } from "./api.js";
import { byId, h, nodes, visible } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { notice } from "./parts.js";
import { current, urlOf } from "./route.js";
import { classView, classesView } from "./views/classes.js";
import { diffView } from "./views/diff.js";
import { dominatorsView } from "./views/dominators.js";
import { leaksView, ledgerView } from "./views/native.js";
import { objectView } from "./views/object.js";
import { overviewView } from "./views/overview.js";
import { followFrame, framedView, sitesView } from "./views/recording.js";
import { sqlView } from "./views/sql.js";
import { threadsView } from "./views/threads.js";
import { wasteView } from "./views/waste.js";

/** @typedef {{ name: string, title: string, listed?: boolean, part?: string, show: (query: Query, file: ServedFile) => Child | Promise<Child> }} View */

const viewport = byId("view", HTMLElement);

/** @type {Record<ServedFile["kind"], View[]>} */
const VIEWS = {
  heap: [
    { name: "overview", title: "Overview", show: (_, file) => overviewView(file) },
    { name: "classes", title: "Classes", show: classesView },
    { name: "dominators", title: "Dominators", show: dominatorsView },
    { name: "threads", title: "Threads", show: threadsView },
    { name: "waste", title: "Waste", show: wasteView, listed: !embedded || !!embedded.answers.waste },
    { name: "sql", title: "SQL", show: sqlView, listed: !embedded },
    { name: "diff", title: "Diff", show: (query) => diffView(query, files), listed: files.filter(({ kind }) => kind === "heap").length > 1 },
    { name: "class", title: "Class", show: classView, listed: false },
    { name: "object", title: "Object", show: objectView, listed: false },
  ],
  recording: [
    { name: "sites", title: "Allocations", show: sitesView, part: "alloc" },
    { name: "native", title: "Native leaks", show: leaksView, part: "native" },
    { name: "jni", title: "JNI ledger", show: ledgerView, part: "jni" },
    { name: "flame", title: "Flame graph", show: () => framedView("flame") },
    { name: "gc", title: "GC", show: () => framedView("gc") },
  ],
  comparison: [{ name: "diff", title: "Diff", show: (query) => diffView(query, files) }],
  log: [{ name: "gc", title: "GC", show: () => framedView("gc") }],
};

/**
 * A recording has the views of what was recorded.
 * @param {ServedFile} file
 */
function viewsOf({ kind, recorded }) {
  return VIEWS[kind].filter(({ part }) => !part || recorded?.includes(part));
}

/**
 * @param {ServedFile} file
 * @param {View} view
 */
function showNavigation(file, view) {
  const item = (/** @type {View} */ other, /** @type {number} */ place) => {
    const entry = h("a", { href: urlOf(other.name), ariaCurrent: other === view ? "page" : null }, other.title, h("kbd", "", `${place + 1}`));
    entry.dataset.key = `${place + 1}`;
    return entry;
  };
  const groups = files.map((other, place) => [
    h("a", { className: other === file ? "file open" : "file", href: urlOf("", {}, place), title: visible(other.name) }, other.name),
    other === file && viewsOf(file).filter(({ listed }) => listed !== false).map(item),
  ]);
  byId("views", HTMLElement).replaceChildren(...nodes(groups));
  byId("go", HTMLElement).hidden = !!embedded || file.kind !== "heap";
  document.title = visible(`${view.title} · ${file.name} · tenure`);
}

/** @param {ServedFile} file */
function caveats({ partial, warnings }) {
  return [
    partial && notice("Partial result: data is missing from this file."),
    warnings.map((warning) => notice(warning)),
    embedded?.shortened && notice("Long lists and names were cut, to keep this report small."),
    embedded?.has_values === false && notice("Strings, numbers and thread names from the heap were left out; --values keeps them.", "notice calm"),
  ];
}

/** @param {Error} error */
function failure(error) {
  const again = h("button", { className: "button", onclick: render }, "Try again");
  return [notice(error.name === "AbortError" ? "Cancelled." : error.message, "notice error"), again];
}

/**
 * Someone who is typing a filter keeps their text and their place.
 * @param {Child} content
 */
function swap(content) {
  const typing = document.activeElement;
  viewport.replaceChildren(...nodes(content));
  const successor = typing?.id ? viewport.querySelector(`#${typing.id}`) : null;
  if (typing instanceof HTMLInputElement && successor instanceof HTMLInputElement) {
    successor.value = typing.value;
    successor.setSelectionRange(typing.selectionStart, typing.selectionEnd);
  }
  if (successor instanceof HTMLElement) successor.focus();
}

let renders = 0;

async function render() {
  cancelAll();
  const [turn, route] = [++renders, current()];
  const file = files[route.file] ?? files[0];
  const view = viewsOf(file).find(({ name }) => name === route.view) ?? viewsOf(file)[0];
  viewport.ariaBusy = "true";
  showNavigation(file, view);
  const content = await Promise.resolve(view.show(route.query, file)).catch(failure);
  if (turn !== renders) return;
  swap([!(content instanceof HTMLIFrameElement) && caveats(file), content]);
  scrollTo(0, history.state?.scroll ?? 0);
  viewport.ariaBusy = "false";
  viewport.dataset.shown = location.hash;
}

byId("go", HTMLElement).addEventListener("submit", (event) => {
  event.preventDefault();
  const search = byId("search", HTMLInputElement);
  const text = search.value.trim();
  const isObject = /^0[xX]|(^|\.)[A-Z][\w$]*\.[\w$]+$/.test(text);
  location.hash = isObject ? urlOf("object", { id: text }) : urlOf("classes", { filter: text });
  search.value = "";
  search.blur();
});
// A view arrives after the browser would have restored the scroll.
history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ scroll: scrollY }, ""), { capture: true });
addEventListener("hashchange", render);
addEventListener("message", followFrame);
listenToKeys();
await render();
