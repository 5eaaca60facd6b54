// The pages that come whole, in a frame. A frame has an origin of its own, so the explorer and
// framed.js, which runs inside it, talk in messages.

import { h } from "./dom.js";
import { current, encoded, urlOf } from "./route.js";

function shownFrame() {
  return document.querySelector("iframe");
}

/**
 * The flame graph or the GC charts, as `tenure export` and `tenure gc` write them.
 * @param {"flame" | "gc"} topic
 */
export function framedView(topic) {
  const { file, query } = current();
  return h("iframe", { src: `api/${file}/${topic}#${encoded(query)}`, title: topic === "flame" ? "Flame graph" : "GC charts" });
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
