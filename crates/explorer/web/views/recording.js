// A recording: its allocation sites, and what its other views share.

import { ask, files } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { framedView } from "../frame.js";
import { pageOf, pager } from "../pager.js";
import { choices, disclosure, figureStrip, heading, link, qualified } from "../parts.js";
import { current, urlOf } from "../route.js";
import { frameOrUnknown, measured, stackLines } from "../stacks.js";
import { countColumn, pagedTable, shareColumns } from "../table.js";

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
    disclosure(measured([recordedClass(site.class), h("span", "faint", " in "), frameOrUnknown(site.origin)], site.bytes, alloc.bytes), () => stackLines(site.stack), place === 0);
  return [
    recordingHeading("Allocations", recorded),
    figureStrip([
      [alloc.live ? "Survived" : "Allocated", bytes(alloc.bytes), `estimated from ${counted(alloc.samples, "sample")}`],
      ["GC pauses", count(gc.pauses), `${gc.total_ms.toFixed(1)} ms in all`],
      ["Longest pause", `${gc.longest_ms.toFixed(1)} ms`],
    ]),
    choices("tab", [[undefined, "Methods"], ["sites", "Sites"], ["classes", "Classes"], ["threads", "Threads"]]),
    query.tab === "classes" && shareTable("Name", alloc.classes, alloc.bytes, query, recordedClass),
    query.tab === "threads" && shareTable("Name", alloc.threads, alloc.bytes, query),
    !query.tab && shareTable("The application's method", alloc.methods, alloc.bytes, query),
    query.tab === "sites" && [sites.rows.map(site), pager(sites)],
  ];
}

/** The places of the recordings among the files. */
export const recordings = files.flatMap(({ kind }, place) => (kind === "recording" ? [place] : []));

/** What grew since the recording before this one on the command line, or for the first since the next. */
export function growthView() {
  const place = recordings.indexOf(current().file);
  return framedView("growth", { old: `${recordings[place > 0 ? place - 1 : 1]}` });
}
