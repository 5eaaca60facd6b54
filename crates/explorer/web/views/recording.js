// A recording: allocation sites, the JNI ledger and native leaks; and the pages that come whole.

import { ask } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, capitalized, count, counted } from "../format.js";
import { choices, disclosure, figureStrip, frameLine, heading, qualified, section } from "../parts.js";
import { current } from "../route.js";
import { bar, countColumn, pageOf, pagedTable, pager, shareColumns } from "../table.js";
import { measured } from "./threads.js";

/** @type {Record<string, string>} */
const LEDGER_TITLES = { global_refs: "Global references", pins: "Critical sections", leaks: "Never freed" };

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
 * A figure in the unit that its key names.
 * @param {string} key
 * @param {unknown} value
 * @returns {string}
 */
function ledgerFigure(key, value) {
  if (Array.isArray(value)) return value.slice(0, 5).map((item) => ledgerFigure(key, item)).join("; ");
  if (typeof value === "object" && value) return ledgerFacts(value).join(", ");
  if (typeof value !== "number") return String(value);
  if (key.endsWith("_ms")) return `${value.toFixed(1)} ms`;
  return /bytes$|^interval$/.test(key) ? bytes(value) : count(value);
}

/** @param {string} key */
function ledgerLabel(key) {
  return LEDGER_TITLES[key] ?? key.replace(/_(ms|bytes)$/, "").replaceAll("_", " ");
}

/** @param {object} row */
function ledgerFacts(row) {
  const facts = Object.entries(row).filter(([key, value]) => key !== "stack" && value !== null && `${value}` !== "");
  return facts.map(([key, value]) => `${ledgerLabel(key)} ${ledgerFigure(key, value)}`);
}

/**
 * @param {Page<LedgerRow>} page
 * @param {string} measure the key of the figure that the bars show
 */
function ledgerRows(page, measure) {
  const most = Math.max(...page.rows.map((row) => Number(row[measure]) || 0));
  const line = (/** @type {LedgerRow} */ { stack = [], ...row }, /** @type {number} */ place) => {
    const figure = measure in row && [h("span", "size", ledgerFigure(measure, row[measure])), h("span", "gauge", bar(Number(row[measure]), most))];
    const facts = ledgerFacts(row);
    return disclosure([h("span", "what", origin(stack) ?? facts.join(", ")), figure], () => [h("p", "faint", joined(facts)), stackLines(stack)], place === 0);
  };
  return [page.rows.map(line), pager(page)];
}

/**
 * The JNI ledger or the native leaks: their numbers as figures, and a tab for each of their lists.
 * @param {"jni" | "native"} part
 * @param {Query} query
 */
export async function ledgerView(part, query) {
  const [title, event] = part === "jni" ? ["JNI ledger", "jni"] : ["Native leaks", "nativemem"];
  const ledger = Object.entries((await ask("recording"))[part] ?? {});
  if (!ledger.length) return [heading(title), h("p", "empty", `This recording has none; tenure record -e ${event} makes one that does.`)];
  const lists = ledger.flatMap(([key, rows]) => (Array.isArray(rows) ? [{ key, rows: /** @type {LedgerRow[]} */ (rows) }] : []));
  const { key, rows } = lists.find(({ key }) => key === query.tab) ?? lists[0] ?? { key: "", rows: [] };
  const measure = (key === "pins" ? ["held_ms"] : ["bytes", "count"]).find((name) => name in (rows[0] ?? {})) ?? "";
  const numbers = ledger.filter(([, value]) => typeof value === "number");
  const groups = ledger.flatMap(([key, value]) => (typeof value === "object" && value && !Array.isArray(value) ? [section(capitalized(ledgerLabel(key)), h("p", "", joined(ledgerFacts(value))))] : []));
  return [
    heading(title, "By the stack that made it, innermost frame first"),
    numbers.length > 0 && figureStrip(numbers.map(([key, value]) => [capitalized(ledgerLabel(key)), ledgerFigure(key, value)])),
    choices("tab", lists.map(({ key, rows }, place) => [place ? key : undefined, [capitalized(ledgerLabel(key)), h("span", "tag", count(rows.length))]])),
    ledgerRows(pageOf(rows, query), measure),
    groups,
  ];
}

/**
 * The flame graph or the GC charts, as `tenure export` and `tenure gc` write them.
 * @param {"flame" | "gc"} topic
 */
export function framedView(topic) {
  return h("iframe", { src: `api/${current().file}/${topic}`, title: topic === "flame" ? "Flame graph" : "GC charts" });
}
