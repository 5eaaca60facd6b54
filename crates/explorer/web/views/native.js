// Across the native boundary: a recording's JNI ledger, and its native leaks.

import { ask } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { pageOf, pager } from "../pager.js";
import { choices, disclosure, figureStrip, section } from "../parts.js";
import { frameOrUnknown, measured, stackLines } from "../stacks.js";
import { amount, bar, countColumn, pagedTable, table } from "../table.js";
import { recordedClass, recordingHeading, shareTable } from "./recording.js";

const CLASSES_SHOWN = 8;

/**
 * A page of rows that open to their facts and their stack.
 * @template {{ stack: StackFrame[] }} Row
 * @param {Row[]} rows
 * @param {Query} query
 * @param {(row: Row) => Child} summary
 * @param {(row: Row) => Child[]} facts
 */
function stackRows(rows, query, summary, facts) {
  const page = pageOf(rows, query);
  return [page.rows.map((row, place) => disclosure(summary(row), () => [h("p", "faint", joined(facts(row))), stackLines(row.stack)], place === 0)), pager(page)];
}

/**
 * @param {Child} text
 * @param {Child} figure
 * @param {number} part
 * @param {number} whole
 */
function gauged(text, figure, part, whole) {
  return [h("span", "what", text), h("span", "size", figure), h("span", "gauge", bar(part, whole))];
}

/** @param {number} ms */
function duration(ms) {
  return ms < 1 ? `${(ms * 1000).toFixed(1)} µs` : ms < 1000 ? `${ms.toFixed(2)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

/**
 * The code that called JNI, whoever's it is.
 * @param {StackFrame[]} stack
 */
function jniCaller(stack) {
  return frameOrUnknown(stack.find(({ kind }) => kind === "native" || kind === "java") ?? stack[0]);
}

/** @param {Holding} holding */
function holdingTitle({ stack, classes, weak }) {
  const others = classes.length > 1 && ` and ${counted(classes.length - 1, "other")}`;
  return [jniCaller(stack), classes.slice(0, 1).map(({ name }) => [h("span", "faint", " · "), recordedClass(name)]), h("span", "faint", others), weak && h("span", "tag", "weak")];
}

/** @param {Holding} holding */
function holdingFacts({ count: left, made, classes }) {
  return [`${count(left)} left of ${count(made)} made`, ...classes.slice(0, classes.length > 1 ? CLASSES_SHOWN : 0).map((it) => `${count(it.count)} × ${it.name}`)];
}

/**
 * @param {Ledger} ledger
 * @param {Query} query
 */
function referencesPanel({ global_refs: references, older_refs: older }, query) {
  /** @type {Column<ClassCount>[]} */
  const columns = [{ cell: ({ name }) => recordedClass(name) }, countColumn(null, (row) => row.count), { style: "gauge", cell: (row) => bar(row.count, older.count) }];
  return [
    stackRows(references, query, (row) => gauged(holdingTitle(row), count(row.count), row.count, references[0].count), holdingFacts),
    older.count > 0 && section("Older than the recording", h("p", "faint", "Their stacks are unknown, and some are the JVM's own."), table(columns, older.classes.slice(0, CLASSES_SHOWN))),
  ];
}

/**
 * @param {Ledger} ledger
 * @param {Query} query
 */
function copiesPanel({ copies }, query) {
  return stackRows(copies, query, (row) => gauged(holdingTitle(row), amount(bytes(row.bytes ?? 0)), row.bytes ?? 0, copies[0].bytes ?? 0), holdingFacts);
}

/**
 * @param {Ledger} ledger
 * @param {Query} query
 */
function pinsPanel({ pins }, query) {
  const title = (/** @type {Pin} */ pin) => [
    jniCaller(pin.stack),
    pin.still_held > 0 && h("span", "tag alert", `${count(pin.still_held)} not released`),
    pin.collections_delayed > 0 && h("span", "tag alert", `${counted(pin.collections_delayed, "collection seems", "collections seem")} to have waited`),
  ];
  const facts = (/** @type {Pin} */ pin) => [counted(pin.count, "section"), `${duration(pin.total_ms)} in all`, `${duration(pin.held_ms)} at most`];
  return stackRows(pins, query, (pin) => gauged(title(pin), amount(duration(pin.held_ms)), pin.held_ms, pins[0].held_ms), facts);
}

/**
 * Only a collection moves objects, so one that lived through none tells nothing.
 * @param {Movement} movement
 */
function hadChanceToMove({ collections, moves }) {
  return collections > 0 || moves > 0;
}

/**
 * @param {string} holder
 * @param {Movement[]} held
 */
function movesVerdict(holder, held) {
  const tested = held.filter(hadChanceToMove);
  if (tested.length === 0) return `Under ${holder}, no sampled object lived through a collection, so the recording cannot tell. `;
  const moved = tested.filter((row) => row.moves > 0).length;
  const untested = tested.length < held.length ? `; ${count(held.length - tested.length)} more lived through none` : "";
  return `Under ${holder}, ${count(moved)} of ${counted(tested.length, "sampled object")} that lived through a collection moved${untested}. `;
}

/**
 * @param {Ledger} ledger
 * @param {Query} query
 */
function movesPanel({ moves }, query) {
  const holder = (/** @type {Movement} */ row) => (row.held_by === "global_ref" ? "a global reference" : "a critical section");
  const verdicts = [...new Set(moves.map(holder))].map((name) => movesVerdict(name, moves.filter((row) => holder(row) === name)));
  /** @type {Column<Movement>[]} */
  const columns = [
    { title: "Object", style: "field", cell: (row) => (row.class ? recordedClass(row.class) : "an array") },
    { title: "Held by", cell: (row) => [holder(row), h("span", "faint", " from "), jniCaller(row.stack)] },
    countColumn("Collections", (row) => row.collections),
    { title: "Moves", style: "count", cell: (row) => (hadChanceToMove(row) ? count(row.moves) : "–") },
  ];
  return [moves.length > 0 && h("p", "basis", verdicts), pagedTable(columns, pageOf(moves, query))];
}

/** @param {Query} query */
export async function ledgerView(query) {
  const recorded = await ask("recording");
  const { jni } = recorded;
  /** @type {[name: string | undefined, label: string, panel: (ledger: Ledger, query: Query) => Child][]} */
  const tabs = [[undefined, "References", referencesPanel], ["copies", "Copies", copiesPanel], ["pins", "Critical sections", pinsPanel], ["moves", "Does it move?", movesPanel]];
  const [, , panel] = tabs.find(([name]) => name === query.tab) ?? tabs[0];
  return [
    recordingHeading("JNI ledger", recorded),
    figureStrip([
      ["Global references", count(jni.global_ref_count), "not deleted"],
      ["Weak references", count(jni.weak_ref_count), "not deleted"],
      ["Older references", count(jni.older_refs.count), `${count(jni.older_refs.deleted)} deleted since`],
      ["Copies", bytes(jni.copy_bytes), "not released"],
      ["Longest critical section", jni.pins.length ? duration(jni.pins[0].held_ms) : "None"],
    ]),
    choices("tab", tabs.map(([name, label]) => [name, label])),
    panel(jni, query),
  ];
}

/** @param {Query} query */
export async function leaksView(query) {
  const recorded = await ask("recording");
  const { leaks, lines, callers, unfreed_bytes: unfreed, allocated_bytes: allocated, samples } = recorded.native;
  const summary = (/** @type {Leak} */ leak) => measured([h("span", "code", leak.function), h("span", "faint", " in "), frameOrUnknown(leak.origin)], leak.bytes, unfreed);
  const facts = (/** @type {Leak} */ leak) => [`About ${counted(leak.blocks, "block")}`, counted(leak.samples, "sample"), `from ${leak.oldest_s.toFixed(1)} to ${leak.newest_s.toFixed(1)} s before the end`];
  return [
    recordingHeading("Native leaks", recorded),
    figureStrip([
      ["Never freed", bytes(unfreed), "when the recording ended"],
      ["Allocated", bytes(allocated), `estimated from ${counted(samples, "sample")}`],
    ]),
    choices("tab", [[undefined, "Lines"], ["callers", "Java callers"], ["stacks", "Stacks"]]),
    !query.tab && shareTable("Allocated at", lines, unfreed, query),
    query.tab === "callers" && shareTable("Method", callers, unfreed, query),
    query.tab === "stacks" && stackRows(leaks, query, summary, facts),
  ];
}
