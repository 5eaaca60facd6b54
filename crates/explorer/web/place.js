// Keeps the user's place in each entry of the history: the scroll position, the focus, what was
// unfolded, and what was typed. A view is built anew each time, so the browser cannot do this.

import { byId, withStorage } from "./dom.js";
import { frameScroll, scrollFrame } from "./frame.js";

/**
 * A path is the position of an element among its siblings, and of each ancestor up to the view.
 * @typedef {{ text: string, start: number | null, end: number | null }} Draft
 * @typedef {{ scroll: number, frameScroll: number, focus: number[] | null, folds: [path: number[], open: boolean][], drafts: Record<string, Draft> }} Place
 */

const STORAGE_KEY = "tenure-places";
const MAX_PLACES = 100;

const viewport = byId("view", HTMLElement);
/** @type {Map<string, Place>} */
let places = new Map();
/** The entry of the history whose view is on the screen. */
let shownEntry = "";
/** @type {EventTarget | null} */
let typedInWhileLoading = null;

/** @returns {string} */
function currentEntry() {
  if (!history.state?.entry) history.replaceState({ entry: Math.random().toString(36).slice(2) }, "");
  return history.state.entry;
}

/**
 * @param {Element} element
 * @returns {number[]}
 */
function pathOf(element) {
  const parent = element.parentElement;
  return element === viewport || !parent ? [] : [...pathOf(parent), [...parent.children].indexOf(element)];
}

/** @param {number[]} path */
function elementAt(path) {
  return path.reduce((/** @type {Element | undefined} */ parent, position) => parent?.children[position], viewport);
}

/** @param {unknown} element */
function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @returns {Draft}
 */
function draftOf({ value, selectionStart, selectionEnd }) {
  return { text: value, start: selectionStart, end: selectionEnd };
}

/**
 * @param {string} id
 * @param {Draft} draft
 */
function restoreDraft(id, { text, start, end }) {
  const field = document.getElementById(id);
  if (!isField(field)) return;
  field.value = text;
  field.setSelectionRange(start, end);
}

function focusedInView() {
  return viewport.contains(document.activeElement) ? document.activeElement : null;
}

function savePlace() {
  const focused = focusedInView();
  const edited = [...viewport.querySelectorAll("textarea")].filter((field) => field.value !== field.defaultValue);
  // A map keeps the order of insertion, so the first entry is then the least recent.
  places.delete(shownEntry);
  places.set(shownEntry, {
    scroll: scrollY,
    frameScroll: frameScroll(),
    focus: focused && pathOf(focused),
    folds: [...viewport.querySelectorAll("details")].map((details) => [pathOf(details), details.open]),
    drafts: Object.fromEntries(edited.map((field) => [field.id, draftOf(field)])),
  });
  if (places.size > MAX_PLACES) places.delete([...places.keys()][0]);
}

/** @param {Place} place */
function restorePlace({ folds, drafts }) {
  for (const [path, open] of folds) {
    const details = elementAt(path);
    if (!(details instanceof HTMLDetailsElement) || details.open === open) continue;
    details.open = open;
    // The browser's own event comes later, but the body must be there before the page scrolls.
    details.dispatchEvent(new Event("toggle"));
  }
  Object.entries(drafts).forEach(([id, draft]) => restoreDraft(id, draft));
}

/** Call this when a view starts to load. Until it arrives, the user may type in the old one. */
export function startLoading() {
  typedInWhileLoading = null;
}

/**
 * Replaces the view. A control with an id keeps the focus, if the new view has it too.
 * @param {(Node | string)[]} content
 */
export function replaceView(content) {
  if (shownEntry) savePlace();
  const focused = focusedInView();
  const caret = isField(focused) && { id: focused.id, ...draftOf(focused) };
  const typed = isField(typedInWhileLoading) && { id: typedInWhileLoading.id, ...draftOf(typedInWhileLoading) };
  viewport.replaceChildren(...content);
  shownEntry = currentEntry();
  const place = places.get(shownEntry);
  if (place) restorePlace(place);
  if (typed) restoreDraft(typed.id, typed);
  const successor = place?.focus ? elementAt(place.focus) : focused?.id && document.getElementById(focused.id);
  if (caret && isField(successor) && successor.value === caret.text) successor.setSelectionRange(caret.start, caret.end);
  // Someone who has gone on to the search box stays there.
  if (successor instanceof HTMLElement && !isField(document.activeElement)) successor.focus({ preventScroll: true });
  scrollTo(0, place?.scroll ?? 0);
  scrollFrame(place?.frameScroll ?? 0);
}

export function keepPlaces() {
  // A view arrives after the browser would have restored the scroll.
  history.scrollRestoration = "manual";
  withStorage(() => (places = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]"))));
  viewport.addEventListener("input", ({ target }) => (typedInWhileLoading = target));
  addEventListener("pagehide", () => {
    if (shownEntry) savePlace();
    withStorage(() => sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...places])));
  });
}
