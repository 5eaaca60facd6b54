// The pages that come whole, in a frame. A frame has an origin of its own, so the explorer and
// framed.js, which runs inside it, talk in messages.

import { h } from "./dom.js";
import { current, encoded, urlOf } from "./route.js";

function shownFrame() {
  return document.querySelector("iframe");
}

const TITLES = { flame: "Flame graph", growth: "Flame graph of the growth", gc: "GC charts", "post-mortem": "Post-mortem" };

/**
 * A page as `tenure export`, `diff`, `gc` or `report` writes it.
 * @param {keyof TITLES} topic
 * @param {Query} request what the server needs, apart from the page's own state
 */
export function framedView(topic, request = {}) {
  const { file, query } = current();
  return h("iframe", { src: `api/${file}/${topic}${encoded(request)}#${encoded(query)}`, title: TITLES[topic] });
}

/**
 * Gives the framed page a key that was pressed outside it.
 * @param {string} key
 */
export function pressInFrame(key) {
  const frame = shownFrame();
  frame?.focus();
  frame?.contentWindow?.postMessage({ key }, "*");
}

export function frameScroll() {
  return Number(shownFrame()?.dataset.scroll ?? 0);
}

/**
 * Scrolls a frame that is still loading.
 * @param {number} scroll
 */
export function scrollFrame(scroll) {
  const frame = shownFrame();
  if (!frame || scroll === 0) return;
  frame.dataset.scroll = `${scroll}`;
  frame.addEventListener("load", () => frame.contentWindow?.postMessage({ scroll }, "*"), { once: true });
}

/**
 * A framed page tells its search and its zoom, which our URL keeps, its scroll position, and the keys that are ours.
 * @param {(key: string) => void} onKey
 */
export function listenToFrames(onKey) {
  addEventListener("message", ({ source, data }) => {
    const frame = shownFrame();
    if (!frame || source !== frame.contentWindow) return;
    if (typeof data === "string") history.replaceState(history.state, "", urlOf(current().view, Object.fromEntries(new URLSearchParams(data))));
    else if (typeof data.key === "string") onKey(data.key);
    else frame.dataset.scroll = `${Number(data.scroll)}`;
  });
}
