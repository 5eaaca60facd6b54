// The keyboard, and the theme.

import { cancelAll } from "./api.js";
import { byId } from "./dom.js";

/** @param {string} selector */
function clickFirst(selector, within = /** @type {ParentNode | null} */ (document)) {
  const found = within?.querySelector(selector);
  if (found instanceof HTMLElement) found.click();
}

function focusedRow() {
  return document.activeElement?.closest(".row") ?? null;
}

/** @param {number} by */
function moveFocus(by) {
  const rows = [...document.querySelectorAll("main .row")].filter((row) => row.checkVisibility());
  const row = rows[Math.max(0, rows.findIndex((it) => it === focusedRow()) + by)];
  if (row instanceof HTMLElement) row.focus();
}

/** @param {boolean} open */
function unfold(open) {
  const row = focusedRow();
  if (row?.tagName === "SUMMARY" && row.parentElement instanceof HTMLDetailsElement) row.parentElement.open = open;
  else clickFirst(`[aria-expanded=${!open}]`, row);
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem("tenure-theme", style.colorScheme));
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // An attachment is often opened in a sandbox, which has no storage.
  }
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  "/": () => byId("search", HTMLInputElement).select(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  "[": () => clickFirst("a[rel=prev]"),
  "]": () => clickFirst("a[rel=next]"),
  t: toggleTheme,
};

/** @type {Record<string, () => void>} */
const ON_A_ROW = {
  ArrowDown: () => moveFocus(1),
  ArrowUp: () => moveFocus(-1),
  ArrowRight: () => unfold(true),
  ArrowLeft: () => unfold(false),
};

/** @param {KeyboardEvent} event */
function actionFor({ key, target, ctrlKey, metaKey, altKey }) {
  if (!(target instanceof HTMLElement) || metaKey || ctrlKey !== altKey || (altKey && key.length > 1)) return undefined;
  if (key === "Escape") return () => (cancelAll(), target.blur());
  if (target.matches("input, textarea")) return undefined;
  if (key === "Enter" && target.matches(".row:not(summary)")) return () => clickFirst("a", target);
  if (/^[1-9]$/.test(key)) return () => clickFirst(`#views a[data-key="${key}"]`);
  return SHORTCUTS[key] ?? (focusedRow() && ON_A_ROW[key]);
}

export function listenToKeys() {
  withStorage((storage) => (document.documentElement.style.colorScheme = storage.getItem("tenure-theme") ?? ""));
  byId("theme", HTMLElement).addEventListener("click", toggleTheme);
  byId("cancel", HTMLElement).addEventListener("click", cancelAll);
  addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
