// Shows the view that the URL names.

import { ServerGone, cancelAll, embedded, files, isServerGone } from "./api.js";
import { byId, h, nodes, visible } from "./dom.js";
import { framedView } from "./frame.js";
import { listenToKeys } from "./keys.js";
import { notice } from "./parts.js";
import { keepPlaces, replaceView, startLoading } from "./place.js";
import { current, urlOf } from "./route.js";
import { listenToSearch } from "./search.js";
import { addTooltips } from "./tooltips.js";
import { heaps, usualComparison } from "./views/baseline.js";
import { classView, classesView } from "./views/classes.js";
import { diffView } from "./views/diff.js";
import { dominatorsView } from "./views/dominators.js";
import { loadersView } from "./views/loaders.js";
import { memoryView } from "./views/memory.js";
import { leaksView, ledgerView } from "./views/native.js";
import { objectView } from "./views/object.js";
import { objectsView } from "./views/objects.js";
import { oldObjectsView } from "./views/old-objects.js";
import { overviewView } from "./views/overview.js";
import { propertiesView } from "./views/properties.js";
import { growthView, recordings, sitesView } from "./views/recording.js";
import { rootsView } from "./views/roots.js";
import { sqlView } from "./views/sql.js";
import { threadsView } from "./views/threads.js";
import { wasteView } from "./views/waste.js";

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} title
 * @property {(query: Query, file: ServedFile) => Child | Promise<Child>} show
 * @property {boolean} [listed] Whether the navigation has it; it does by default.
 * @property {string} [part] What a recording must have recorded to have this view.
 * @property {(query: Query) => Promise<string | undefined>} [redirect] Gives the URL to show in place of an incomplete one.
 */

/** The keys from 1 to 9 choose a view. */
const MAX_KEYS = 9;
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
    { name: "diff", title: "Diff", show: diffView, redirect: usualComparison, listed: heaps.length > 1 },
    { name: "flame", title: "Flame graph", show: () => framedView("flame"), listed: !embedded },
    { name: "loaders", title: "Loaders", show: loadersView, listed: !embedded },
    { name: "roots", title: "Roots", show: rootsView, listed: !embedded },
    { name: "properties", title: "Properties", show: propertiesView, listed: !embedded },
    { name: "objects", title: "Objects", show: objectsView, listed: false },
    { name: "class", title: "Class", show: classView, listed: false },
    { name: "object", title: "Object", show: objectView, listed: false },
  ],
  recording: [
    { name: "sites", title: "Allocations", show: sitesView, part: "alloc" },
    { name: "old", title: "Old objects", show: oldObjectsView, part: "old_objects" },
    { name: "memory", title: "Memory", show: memoryView, part: "memory" },
    { name: "native", title: "Native leaks", show: leaksView, part: "native" },
    { name: "jni", title: "JNI ledger", show: ledgerView, part: "jni" },
    { name: "flame", title: "Flame graph", show: () => framedView("flame") },
    { name: "gc", title: "GC", show: () => framedView("gc") },
    { name: "growth", title: "Growth", show: growthView, listed: recordings.length > 1 },
  ],
  post_mortem: [{ name: "post-mortem", title: "Post-mortem", show: () => framedView("post-mortem") }],
  comparison: [{ name: "diff", title: "Diff", show: diffView }],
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
    const entry = h("a", { href: urlOf(other.name), ariaCurrent: other === view ? "page" : null }, other.title, place < MAX_KEYS && h("kbd", "", `${place + 1}`));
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
 * What the page has already stays readable when the server is gone, but a frame would show the browser's error.
 * @param {View} view
 * @param {ServedFile} file
 * @param {Query} query
 * @returns {Promise<{ redirect?: string, content?: Child }>}
 */
async function load(view, file, query) {
  const redirect = await view.redirect?.(query);
  if (redirect) return { redirect };
  const [content, isGone] = await Promise.all([view.show(query, file), isServerGone()]);
  if (!(content instanceof HTMLIFrameElement)) return { content: [isGone && notice(new ServerGone().message, "notice error"), caveats(file), content] };
  if (isGone) throw new ServerGone();
  return { content };
}

let renders = 0;

async function render() {
  cancelAll();
  startLoading();
  const [turn, route] = [++renders, current()];
  const file = files[route.file] ?? files[0];
  const view = viewsOf(file).find(({ name }) => name === route.view) ?? viewsOf(file)[0];
  const hash = location.hash;
  viewport.ariaBusy = "true";
  showNavigation(file, view);
  const { redirect, content } = await load(view, file, route.query).catch((error) => ({ redirect: undefined, content: [caveats(file), failure(error)] }));
  if (turn !== renders) return;
  if (redirect) return location.replace(redirect);
  replaceView(nodes(content));
  viewport.ariaBusy = "false";
  viewport.dataset.shown = hash;
}

addEventListener("hashchange", render);
keepPlaces();
listenToKeys();
listenToSearch();
addTooltips();
await render();
