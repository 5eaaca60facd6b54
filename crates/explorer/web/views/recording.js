// A recording: its allocation sites, and the pages that come whole.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { choices, disclosure, figureStrip, heading, qualified } from "../parts.js";
import { current } from "../route.js";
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
 * @param {string} title
 * @param {Share[]} shares
 * @param {number} whole
 * @param {Query} query
 */
export function shareTable(title, shares, whole, query) {
  /** @type {Column<Share>[]} */
  const columns = [{ title, cell: ({ name }) => h("span", "code", name) }, countColumn("Samples", (row) => row.samples), ...shareColumns("Bytes", (/** @type {Share} */ row) => row.bytes, whole)];
  return pagedTable(columns, pageOf(shares, query));
}

/** @param {Query} query */
export async function sitesView(query) {
  const recorded = await ask("recording");
  const { alloc, gc } = recorded;
  const sites = pageOf(alloc.sites, query);
  const site = (/** @type {typeof alloc.sites[0]} */ site, /** @type {number} */ place) =>
    disclosure(measured([h("span", "code", qualified(site.class)), h("span", "faint", " in "), origin(site.stack)], site.bytes, alloc.bytes), () => stackLines(site.stack), place === 0);
  return [
    recordingHeading("Allocations", recorded),
    figureStrip([
      [alloc.live ? "Survived" : "Allocated", bytes(alloc.bytes), `estimated from ${counted(alloc.samples, "sample")}`],
      ["GC pauses", count(gc.pauses), `${gc.total_ms.toFixed(1)} ms in all`],
      ["Longest pause", `${gc.longest_ms.toFixed(1)} ms`],
    ]),
    choices("tab", [[undefined, "Sites"], ["classes", "Classes"], ["threads", "Threads"]]),
    query.tab ? shareTable("Name", query.tab === "classes" ? alloc.classes : alloc.threads, alloc.bytes, query) : [sites.rows.map(site), pager(sites)],
  ];
}

/**
 * The flame graph or the GC charts, as `tenure export` and `tenure gc` write them.
 * @param {"flame" | "gc"} topic
 */
export function framedView(topic) {
  return h("iframe", { src: `api/${current().file}/${topic}`, title: topic === "flame" ? "Flame graph" : "GC charts" });
}
