// The SQL console.

import { ServerGone, ask } from "../api.js";
import { h } from "../dom.js";
import { plain } from "../format.js";
import { classLink, heading, idLink, notice, section, setLink } from "../parts.js";
import { urlOf } from "../route.js";
import { pagedTable, table } from "../table.js";

const ID = /^0x[0-9a-f]+$/;

const SQL_EXAMPLES = [
  ["The largest maps", "SELECT id, class, size(id) AS entries, retained\nFROM instances('java.util.HashMap')\nORDER BY retained DESC LIMIT 20"],
  ["Strings that hold a URL", "SELECT id, text(id) AS text\nFROM objects\nWHERE class = 'java.lang.String' AND text(id) LIKE 'http%'"],
  ["Classes in several loaders", "SELECT name, count(*) AS copies\nFROM classes\nGROUP BY name HAVING copies > 1 ORDER BY copies DESC"],
];

const SQL_REFERENCE = [
  ["objects", "id, class, shallow, retained, dominator, class_id"],
  ["instances('a.Class')", "the same, for a class and its subclasses"],
  ["refs", "source, target, field, position, strength"],
  ["entries(id)", "position, key, value"],
  ["classes", "id, name, superclass, loader, count, shallow, retained"],
  ["roots", "id, kind, thread, frame"],
  ["threads", "id, name, retained, frame"],
  ["functions", "field(id, 'a.b'), text(id), value(id), size(id), class_of(id), shallow(id), retained(id)"],
  ["", "has_field(id, 'a.b'), instance_of(id, 'a.Class'), object('Class.staticField')"],
];

/** The console opens with what was last typed in it, unless its URL has a query. */
let lastTyped = "";

/** @param {string} sql */
function sqlForm(sql) {
  const editor = h("textarea", { id: "sql", defaultValue: sql, value: sql || lastTyped, rows: 5, spellcheck: false, ariaLabel: "SQL", placeholder: "SELECT id, class, retained FROM objects WHERE dominator = object('Class.staticField')" });
  const examples = SQL_EXAMPLES.map(([name, sql]) => h("a", { className: "action", href: urlOf("sql", { sql }) }, name));
  const form = h("form", "", editor, h("div", "controls", h("button", "button primary", "Run", h("kbd", "", "Ctrl ↵")), examples));
  editor.addEventListener("input", () => (lastTyped = editor.value));
  editor.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // The text now lives in a URL of its own, so it is no draft of the entry that is left.
    editor.defaultValue = editor.value;
    const hash = urlOf("sql", { sql: editor.value });
    if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
    else location.hash = hash;
  });
  return form;
}

/**
 * @param {Scalar | null} value
 * @param {string} column
 */
function sqlCell(value, column) {
  if (value === null) return h("span", "code faint", "NULL");
  if (typeof value === "string" && ID.test(value)) return idLink(value);
  const isClass = /^(super)?class(_of\(.*)?$/.test(column) || (column === "name" && /^([a-z]\w*\.)+[A-Z]\S*$/.test(`${value}`));
  return typeof value === "string" && isClass ? classLink(value) : h("span", "code", plain(value));
}

/**
 * The line break ends a comment on the last line of the query.
 * @param {string} sql
 */
async function countRows(sql) {
  const { rows } = await ask("sql", { sql: `SELECT count(*) FROM (${sql.replace(/[;\s]+$/, "")}\n)` });
  return Number(rows[0][0]);
}

/**
 * @param {string} sql
 * @param {number} offset
 */
async function sqlResult(sql, offset) {
  const { columns, rows, truncated, warnings } = await ask("sql", { sql, offset: `${offset}` });
  const described = columns.map((title, place) => ({
    title,
    style: rows.some((row) => typeof row[place] === "string") ? "" : "numeric",
    cell: (/** @type {Rows["rows"][0]} */ row) => sqlCell(row[place], title),
  }));
  const total = truncated || (offset > 0 && rows.length === 0) ? Infinity : offset + rows.length;
  const hasObjects = rows.some((row) => row.some((value) => typeof value === "string" && ID.test(value)));
  const asSet = hasObjects && h("p", "actions", setLink(`sql:${JSON.stringify(sql)}`, "action", "Open the result as a set of objects"));
  return h("div", "results", asSet, warnings.map((warning) => notice(warning)), pagedTable(described, { total, offset, rows }, { countRows: () => countRows(sql) }));
}

/** @param {Query} query */
export async function sqlView({ sql = "", offset }) {
  // Every view says that the server is gone, so this one need not.
  const failed = (/** @type {Error} */ error) => !(error instanceof ServerGone) && notice(error.name === "AbortError" ? "The query was cancelled." : error.message, "notice error");
  /** @type {Column<string[]>[]} */
  const reference = [
    { style: "field", cell: ([name]) => h("span", "code", name) },
    { cell: ([, columns]) => h("span", "code faint", columns) },
  ];
  return [
    heading("SQL", "SQLite's dialect, read-only, over the reachable objects"),
    sqlForm(sql),
    sql.trim() && (await sqlResult(sql, Number(offset) || 0).catch(failed)),
    section("Tables and functions", table(reference, SQL_REFERENCE)),
  ];
}
