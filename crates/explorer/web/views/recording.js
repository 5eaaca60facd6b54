// A recording: its allocation sites, and the pages that come whole.

import { ask, files } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { choices, disclosure, figureStrip, heading, link, qualified } from "../parts.js";
import { current, encoded, urlOf } from "../route.js";
import { measured, origin, stackLines } from "../stacks.js";
import { countColumn, pageOf, pagedTable, pager, shareColumns } from "../table.js";

/**
 * @param {string} title
 * @param {Recorded} recorded
 */
export function recordingHeading(title, { recording }) {
  return heading(title, `pid ${recording.pid}`, recording.vm, recording.collector, `${recording.seconds.toFixed(1)} s`);
}

/**
 * A link into the last heap that is served, if there is one.
 * @param {string} name
 */
export function recordedClass(name) {
  const heap = files.findLastIndex(({ kind }) => kind === "heap");
  return heap < 0 ? h("span", "code", qualified(name)) : link(urlOf("class", { name }, heap), "code", qualified(name));
}

/**
 * @param {string} title
 * @param {Share[]} shares
 * @param {number} whole
 * @param {Query} query
 * @param {(name: string) => Child} named
 */
export function shareTable(title, shares, whole, query, named = (name) => h("span", "code", name)) {
  /** @type {Column<Share>[]} */
  const columns = [{ title, cell: ({ name }) => named(name) }, countColumn("Samples", (row) => row.samples), ...shareColumns("Bytes", (/** @type {Share} */ row) => row.bytes, whole)];
  return pagedTable(columns, pageOf(shares, query));
}

/** @param {Query} query */
export async function sitesView(query) {
  const recorded = await ask("recording");
  const { alloc, gc } = recorded;
  const sites = pageOf(alloc.sites, query);
  const site = (/** @type {typeof alloc.sites[0]} */ site, /** @type {number} */ place) =>
    disclosure(measured([recordedClass(site.class), h("span", "faint", " in "), origin(site.stack)], site.bytes, alloc.bytes), () => stackLines(site.stack), place === 0);
  return [
    recordingHeading("Allocations", recorded),
    figureStrip([
      [alloc.live ? "Survived" : "Allocated", bytes(alloc.bytes), `estimated from ${counted(alloc.samples, "sample")}`],
      ["GC pauses", count(gc.pauses), `${gc.total_ms.toFixed(1)} ms in all`],
      ["Longest pause", `${gc.longest_ms.toFixed(1)} ms`],
    ]),
    choices("tab", [[undefined, "Sites"], ["classes", "Classes"], ["threads", "Threads"]]),
    query.tab === "classes" && shareTable("Name", alloc.classes, alloc.bytes, query, recordedClass),
    query.tab === "threads" && shareTable("Name", alloc.threads, alloc.bytes, query),
    !query.tab && [sites.rows.map(site), pager(sites)],
  ];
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
 * The flame graph tells its search and its zoom, which our URL keeps.
 * @param {MessageEvent} message
 */
export function followFrame({ source, data }) {
  if (source !== document.querySelector("iframe")?.contentWindow) return;
  history.replaceState(history.state, "", urlOf(current().view, Object.fromEntries(new URLSearchParams(String(data)))));
}
