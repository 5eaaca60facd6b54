// Tables and their bars.

import { h } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { pager } from "./pager.js";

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
 * A column that a narrow window leaves out, so that names keep their room.
 * @template Row
 * @param {Column<Row>} column
 * @returns {Column<Row>}
 */
export function minor(column) {
  return { ...column, style: `${column.style} minor` };
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Page<Row>} page
 * @param {PagerOptions} [options]
 */
export function pagedTable(columns, page, options) {
  return [page.rows.length > 0 && table(columns, page.rows), pager(page, options)];
}
