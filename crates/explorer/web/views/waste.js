// Memory that is held to no purpose.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { classLink, figureStrip, heading, link, literal, section, setLink } from "../parts.js";
import { urlOf } from "../route.js";
import { shareColumns, table } from "../table.js";

/** @type {[WasteKind, string][]} */
const WASTE_KINDS = [
  ["duplicate_strings", "Duplicate strings"],
  ["duplicate_arrays", "Duplicate arrays"],
  ["duplicate_objects", "Duplicate objects"],
  ["empty_collections", "Empty collections"],
  ["sparse_collections", "Sparse collections"],
  ["boxed_numbers", "Boxed numbers"],
  ["direct_buffers", "Direct buffers"],
];

/**
 * `Class.field`, or a root in words.
 * @param {string} holder
 */
export function holderLink(holder) {
  const [, name, field] = /^(\S+)(\.[^.\s]+)$/.exec(holder) ?? [];
  return name ? h("span", "holder", classLink(name), h("span", "code via", field)) : holder;
}

/**
 * @template {{ count: number, bytes: number, set: string }} Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {(row: Row) => Child} cell
 * @param {number} whole
 */
function wasteSection(title, rows, cell, whole) {
  /** @type {Column<Row>[]} */
  const columns = [{ cell }, { style: "count", cell: (row) => setLink(row.set, "", count(row.count)) }, ...shareColumns(null, (/** @type {Row} */ row) => row.bytes, whole)];
  return rows.length > 0 && section(title, table(columns, rows));
}

export async function wasteView() {
  const waste = await ask("waste", { limit: "10" });
  const kinds = WASTE_KINDS.map(([kind, title]) => ({ kind, title, found: waste[kind] }));
  return [
    heading("Waste", "By the field that holds it. Direct buffers lie outside the heap."),
    figureStrip(kinds.map(({ kind, title, found }) => (found ? [title, bytes(found.bytes), setLink(`waste:${kind}`, "action", counted(found.count, "object"))] : [title, "unknown", "the dump is redacted"]))),
    wasteSection("Most repeated strings", waste.repeated_strings, ({ value, set }) => link(urlOf("objects", { set, by: "holder" }), "", literal(value, true)), waste.duplicate_strings?.bytes ?? 0),
    kinds.map(({ title, found }) => found && wasteSection(title, found.holders, ({ field, example }) => [holderLink(field), " ", link(urlOf("object", { id: example }), "action", "Example")], found.bytes)),
  ];
}
