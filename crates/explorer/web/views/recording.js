// A recording: its allocation sites, and the pages that come whole.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { choices, disclosure, figureStrip, frameLine, heading, qualified } from "../parts.js";
import { current } from "../route.js";
import { countColumn, pageOf, pagedTable, pager, shareColumns } from "../table.js";
import { measured } from "./threads.js";

/** @param {StackFrame[]} stack */
function stackLines(stack) {
  return stack.map((frame) => h("div", `line frame ${frame.kind === "native" ? "native" : ""}`, frameLine(frame)));
}

/**
 * The application's first frame with a line, in C or in Java.
 * @param {StackFrame[]} stack
 */
function origin(stack) {
  const isOwn = (/** @type {StackFrame} */ frame) => frame.line && frame.kind !== "jvm" && !/^(javax?|jdk|sun)\./.test(frame.function);
  const frame = stack.find(isOwn) ?? stack[0];
  return frame && frameLine(frame);
}

/**
 * @param {Query} query
 * @param {ServedFile} file
 */
export async function sitesView(query, file) {
  const { recording, alloc, gc } = await ask("recording");
  const top = heading(file.name, `pid ${recording.pid}`, recording.vm, recording.collector, `${recording.seconds.toFixed(1)} s`);
  if (!alloc) return [top, h("p", "empty", "Allocations were not recorded.")];
  const sites = pageOf(alloc.sites, query);
  const site = (/** @type {typeof alloc.sites[0]} */ site, /** @type {number} */ place) =>
    disclosure(measured([h("span", "code", qualified(site.class)), h("span", "faint", " in "), origin(site.stack)], site.bytes, alloc.bytes), () => stackLines(site.stack), place === 0);
  /** @type {Column<Share>[]} */
  const columns = [{ title: "Name", cell: ({ name }) => h("span", "code", name) }, countColumn("Samples", (row) => row.samples), ...shareColumns("Bytes", (/** @type {Share} */ row) => row.bytes, alloc.bytes)];
  return [
    top,
    figureStrip([
      [alloc.live ? "Survived" : "Allocated", bytes(alloc.bytes), `estimated from ${counted(alloc.samples, "sample")}`],
      ["GC pauses", count(gc.pauses), `${gc.total_ms.toFixed(1)} ms in all`],
      ["Longest pause", `${gc.longest_ms.toFixed(1)} ms`],
    ]),
    choices("tab", [[undefined, "Sites"], ["classes", "Classes"], ["threads", "Threads"]]),
    query.tab ? pagedTable(columns, pageOf(query.tab === "classes" ? alloc.classes : alloc.threads, query)) : [sites.rows.map(site), pager(sites)],
  ];
}

/**
 * The flame graph or the GC charts, as `tenure export` and `tenure gc` write them.
 * @param {"flame" | "gc"} topic
 */
export function framedView(topic) {
  return h("iframe", { src: `api/${current().file}/${topic}`, title: topic === "flame" ? "Flame graph" : "GC charts" });
}
