// The keyboard, and the theme.

import { cancelAll } from "./api.js";
import { byId, withStorage } from "./dom.js";
import { listenToFrames, pressInFrame } from "./frame.js";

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
  withStorage(() => localStorage.setItem("tenure-theme", style.colorScheme));
}

/** @param {string} key */
function openView(key) {
  clickFirst(`#views a[data-key="${key}"]`);
}

/** A flame graph has a search of its own. */
function startSearch() {
  if (document.querySelector("iframe")) pressInFrame("/");
  else byId("search", HTMLInputElement).select();
}

/** @param {HTMLElement} focused */
function escape(focused) {
  cancelAll();
  focused.blur();
  pressInFrame("Escape");
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  "/": startSearch,
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  "[": () => clickFirst("#page-previous"),
  "]": () => clickFirst("#page-next"),
  "{": () => clickFirst("#page-first"),
  "}": () => clickFirst("#page-last"),
  g: () => document.getElementById("page-jump")?.focus(),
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
  if (key === "Escape") return () => escape(target);
  if (target.matches("input, textarea")) return undefined;
  if (key === "Enter" && target.matches(".row:not(summary)")) return () => clickFirst("a", target);
  if (/^[1-9]$/.test(key)) return () => openView(key);
  return SHORTCUTS[key] ?? (focusedRow() && ON_A_ROW[key]);
}

export function listenToKeys() {
  withStorage(() => (document.documentElement.style.colorScheme = localStorage.getItem("tenure-theme") ?? ""));
  byId("theme", HTMLElement).addEventListener("click", toggleTheme);
  byId("cancel", HTMLElement).addEventListener("click", cancelAll);
  listenToFrames((key) => (key === "t" ? toggleTheme() : /^[1-9]$/.test(key) && openView(key)));
  addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
