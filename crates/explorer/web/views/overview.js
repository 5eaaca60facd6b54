// What fills the heap, and who holds it.

import { ask } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, capitalized, count, counted, percent, utcTime } from "../format.js";
import { classTable, figureStrip, findingLines, frameLine, heading, itemLink, link, notice, objectLink, pathList, qualified, section } from "../parts.js";
import { urlOf } from "../route.js";
import { allocationSites } from "../stacks.js";
import { countColumn, shareColumns, table } from "../table.js";
import { threadList } from "./threads.js";
import { holderLink } from "./waste.js";

/** What every share of the heap is taken from. */
export async function heapBytes() {
  const { summary } = await ask("report");
  return summary.reachable_total;
}

/** @param {Summary} summary */
function totals(summary) {
  /** @type {[string, number][]} */
  const weaker = [["soft", summary.soft_bytes], ["weak", summary.weak_bytes], ["finalizer", summary.finalizer_bytes], ["phantom", summary.phantom_bytes]];
  const held = weaker.filter(([, size]) => size > 0);
  const buffers = link(urlOf("objects", { set: "waste:direct_buffers", by: "paths" }), "action", counted(summary.direct_buffers, "direct buffer"));
  /** @type {Parameters<typeof figureStrip>[0]} */
  const outside = summary.direct_buffers > 0 ? [["Outside the heap", bytes(summary.direct_buffer_bytes), buffers]] : [];
  return figureStrip([
    ["Reachable", bytes(summary.reachable_total), counted(summary.reachable_objects, "object")],
    ["Garbage", bytes(summary.unreachable_bytes), link(urlOf("classes", { objects: "unreachable" }), "action", counted(summary.unreachable_objects, "object"))],
    ["Held weakly", bytes(held.reduce((sum, [, size]) => sum + size, 0)), held.map(([kind]) => kind).join(", ")],
    ...outside,
    ["Classes", count(summary.classes)],
    ["Threads", count(summary.threads)],
  ]);
}

/**
 * The suspects side by side, as parts of the heap.
 * @param {Suspect[]} suspects
 * @param {number} whole
 */
function shareBand(suspects, whole) {
  const parts = suspects.map(({ retained }, place) => {
    const part = h("i", `hue${place % 6}`, `${place + 1}`);
    part.style.width = percent(retained, whole);
    return part;
  });
  return h("div", { className: "band", ariaHidden: "true" }, parts);
}

/** @param {Api.ShownEntry} entry */
function sampleLine(entry) {
  return h("div", "sample entry", "key" in entry && [itemLink(entry.key), " → "], itemLink(entry.value));
}

/** @param {Suspect} suspect */
function entryLines({ entries, retained, by_field: fields, example, outside_heap: outside }) {
  const each = entries !== null && entries > 1 && outside < retained && h("div", "sample", `${bytes(Math.floor(retained / entries))} each`);
  const shares = fields.map((field) => h("div", "sample wrapped", `${Math.round((100 * field.retained) / retained)}% in `, holderLink(field.path), field.count !== null && h("span", "faint", ` ${count(field.count)} × ${field.class}`)));
  const lines = [each, ...shares, example && h("div", "sample code literal", example)];
  return lines.some(Boolean) && [h("h4", "", "Its entries"), lines];
}

/** @param {Api.OutOfMemory} failure */
function failureLines({ kind, application_frames: frames, request, sql }) {
  const causes = { heap: "The heap was full.", metaspace: "Metaspace was full.", direct: "Direct memory was used up.", threads: "No more threads could start.", huge_array_or_metaspace: "The heap had room, so it was a huge array or Metaspace.", unknown: "The dump does not tell which memory ran out." };
  const work = [["Request ", request], ["SQL ", sql]].map(([label, text]) => text && h("div", "sample", label, h("span", "code literal", text)));
  return [h("p", "remark", causes[kind]), work, frames.map((frame) => h("div", "line", frameLine(frame)))];
}

/**
 * @param {Suspect} suspect
 * @param {number} place
 * @param {number} whole
 */
function suspectCard(suspect, place, whole) {
  const { id, set, headline, findings, retained, collection } = suspect;
  const title = h(
    "div",
    "card-head",
    h("span", `badge hue${place % 6}`, `${place + 1}`),
    h("h3", "", capitalized(headline)),
    h("span", "card-figure", suspect.kind === "direct_buffers" ? [bytes(suspect.outside_heap), h("span", "faint", "off-heap")] : [bytes(retained), h("span", "faint", percent(retained, whole))]),
  );
  const [retains, paths] = set === id ? [urlOf("dominators", { id }), urlOf("object", { id, tab: "paths" })] : [urlOf("objects", { set, by: "retained" }), urlOf("objects", { set, by: "paths" })];
  const actions = [link(urlOf("object", { id }), "action", "Inspect"), link(retains, "action", "What it retains"), link(paths, "action", "Other paths")];
  const piling = collection && [h("h4", "", "Piling up in"), h("div", "sample", objectLink(collection)), suspect.samples.map(sampleLine)];
  return h(
    "article",
    "card",
    title,
    findingLines(findings),
    h("div", "halves", h("div", "", h("h4", "", "Held by"), pathList(suspect.path, suspect.kind !== "class_loader"), piling), h("div", "", entryLines(suspect), h("h4", "", "Made of"), classTable(suspect.contents, retained, `${set} | retained`))),
    suspect.allocated && [h("h4", "", "Allocated by"), allocationSites(suspect.allocated, retained)],
    h("p", "actions", joined(actions, "")),
  );
}

/**
 * No page lists these objects, so the rows are no links.
 * @param {number} whole
 * @returns {Column<ClassRow>[]}
 */
function garbageColumns(whole) {
  return [{ cell: ({ name }) => h("span", "code", qualified(name)) }, countColumn(null, (row) => row.count), ...shareColumns(null, (/** @type {ClassRow} */ row) => row.shallow, whole)];
}

/** @param {Unrooted} unrooted */
function unrootedCard({ largest, count: heads, bytes: size, contents }) {
  return h(
    "article",
    "card",
    h("div", "card-head", h("h3", "", `${heads === 1 ? "One" : `${count(heads)} ×`} ${largest.class}`), h("span", "card-figure", bytes(size))),
    h("p", "remark", "The dump seems to follow a full collection, so this is probably alive, and its root is missing."),
    h("div", "halves", h("div", "", h("h4", "", "The largest starts at"), h("div", "sample", objectLink(largest))), h("div", "", h("h4", "", "Made of"), table(garbageColumns(size), contents))),
  );
}

/** @param {ServedFile} file */
export async function overviewView(file) {
  const { summary, crash, out_of_memory: thrower, suspects, more_suspects: more, unrooted, ...largest } = await ask("report");
  const whole = await heapBytes();
  const dumped = utcTime(summary.dumped_at_unix_ms);
  /** @type {Column<Brief>[]} */
  const holders = [{ cell: objectLink }, ...shareColumns(null, (/** @type {Brief} */ row) => row.retained, whole)];
  return [
    heading(file.name, summary.jvm_version && `Java ${summary.jvm_version}`, summary.collector, dumped && `dumped ${dumped}`, summary.like_mat && "Eclipse MAT's figures", summary.application.length > 0 && `the application is ${summary.application.map((name) => name || "the default package").join(", ")}`),
    totals(summary),
    crash && notice(`The process died of ${crash.signal}${crash.thread ? ` in thread "${crash.thread}"` : ""}.`),
    unrooted && section("No root leads here", unrootedCard(unrooted)),
    section(
      "Suspects",
      suspects.length ? shareBand(suspects, whole) : more === 0 && h("p", "empty", `Nothing stands out${thrower || unrooted ? " among what is reachable" : ": this heap looks healthy"}. No holder has a telling share of it.`),
      suspects.map((suspect, place) => suspectCard(suspect, place, whole)),
      more > 0 && h("p", "rest", `${counted(more, "smaller suspect")} not listed`),
    ),
    thrower && section("The thread that ran out of memory", failureLines(thrower), threadList([thrower], whole)),
    h("div", "halves", section("Largest holders", table(holders, largest.largest_objects)), section("Largest classes", classTable(largest.largest_classes, whole))),
  ];
}
