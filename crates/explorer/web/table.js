// Tables, their bars, and their pages.

import { embedded } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { urlWith } from "./route.js";

export const PAGE_ROWS = 50;

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const headings = columns.map(({ title, style }) => h("th", style ?? "", title));
  return h(
    "table",
    "",
    columns.some(({ title }) => title) && h("thead", "", h("tr", "", headings)),
    h("tbody", "", rows.map((row) => tableRow(columns, row))),
  );
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 */
export function tableRow(columns, row) {
  return h("tr", { className: "row", tabIndex: -1 }, columns.map(({ cell, style }) => h("td", style ?? "", cell(row))));
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function bar(part, whole) {
  const fill = h("i", part < 0 ? "less" : "");
  fill.style.width = `${Math.min(100, (100 * Math.abs(part)) / (whole || 1))}%`;
  return h("span", "bar", part !== 0 && fill);
}

/**
 * The unit has a width of its own, so that the digits line up.
 * @param {string} text
 */
export function amount(text) {
  const [digits, unit] = text.split(" ");
  return [digits, " ", h("span", "unit", unit)];
}

/**
 * @template Row
 * @param {Child} title
 * @param {(row: Row) => number} size
 * @returns {Column<Row>}
 */
export function sizeColumn(title, size) {
  return { title, style: "size", cell: (row) => amount(bytes(size(row))) };
}

/**
 * @template Row
 * @param {Child} title
 * @param {(row: Row) => number} number
 * @returns {Column<Row>}
 */
export function countColumn(title, number) {
  return { title, style: "count", cell: (row) => count(number(row)) };
}

/**
 * A size, its bar, and its share of `whole`.
 * @template Row
 * @param {Child} title
 * @param {(row: Row) => number} size
 * @param {number} whole
 * @returns {Column<Row>[]}
 */
export function shareColumns(title, size, whole) {
  return [
    sizeColumn(title, size),
    { style: "gauge", cell: (row) => bar(size(row), whole) },
    { style: "share", cell: (row) => percent(size(row), whole) },
  ];
}

/**
 * The page of a list that came whole.
 * @template Row
 * @param {Row[]} rows
 * @param {Query} query
 * @returns {Page<Row>}
 */
export function pageOf(rows, query) {
  const offset = Number(query.offset) || 0;
  return { total: rows.length, offset, rows: rows.slice(offset, offset + PAGE_ROWS) };
}

/**
 * An unknown total is Infinity.
 * @param {Page<unknown>} page
 */
export function pager({ total, offset, rows }) {
  const end = offset + rows.length;
  if (offset === 0 && end >= total) return total === 0 && h("p", "empty", "There are none.");
  if (embedded) return h("p", "pager", `The first ${count(end)} of ${count(total)}`);
  /** @type {(label: string, rel: string, to: number | false) => HTMLElement} */
  const turn = (label, rel, to) => (to === false ? h("span", "button off", label) : h("a", { className: "button", rel, href: urlWith({ offset: `${to}` }) }, label));
  return h(
    "p",
    "pager",
    h("span", "", `${count(Math.min(offset + 1, end))}–${count(end)}`, total < Infinity && ` of ${count(total)}`),
    turn("Previous", "prev", offset > 0 && Math.max(0, offset - PAGE_ROWS)),
    turn("Next", "next", end < total && rows.length > 0 && end),
  );
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Page<Row>} page
 */
export function pagedTable(columns, page) {
  return [page.rows.length > 0 && table(columns, page.rows), pager(page)];
}

/**
 * The rows that the server sent for this offset.
 * @template Row
 * @param {Row[]} rows
 * @param {number} total
 * @param {string | undefined} offset
 * @returns {Page<Row>}
 */
export function pageAt(rows, total, offset) {
  return { rows, total, offset: Number(offset ?? 0) };
}
