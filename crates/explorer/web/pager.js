// The pages of a list. A view has one paged list, whose place is the `offset` of its URL.

import { embedded } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { urlWith } from "./route.js";

const PAGE_ROWS = 50;

/**
 * The page of a list that came whole. An offline report has no other pages, so it shows every row.
 * @template Row
 * @param {Row[]} rows
 * @param {Query} query
 * @returns {Page<Row>}
 */
export function pageOf(rows, query) {
  if (embedded) return { total: rows.length, offset: 0, rows };
  const offset = Number(query.offset) || 0;
  return { total: rows.length, offset, rows: rows.slice(offset, offset + PAGE_ROWS) };
}

/**
 * The rows that the server sent for this offset. An unknown total is Infinity.
 * @template Row
 * @param {Row[]} rows
 * @param {number} total
 * @param {string | undefined} offset
 * @returns {Page<Row>}
 */
export function pageAt(rows, total, offset) {
  return { rows, total, offset: Number(offset ?? 0) };
}

/** @param {number} offset */
function pageUrl(offset) {
  return urlWith({ offset: offset > 0 ? `${offset}` : undefined });
}

/** @param {number} total */
function lastOffset(total) {
  return Math.max(0, Math.ceil(total / PAGE_ROWS) - 1) * PAGE_ROWS;
}

/**
 * Another page takes the place of this one in the history, so that Back leaves the list.
 * @param {() => number | Promise<number>} findOffset
 */
async function turnTo(findOffset) {
  try {
    location.replace(pageUrl(await findOffset()));
  } catch (error) {
    if (error instanceof Error && error.name !== "AbortError") document.querySelector(".pager output")?.replaceChildren(error.message);
  }
}

/**
 * @param {string} label
 * @param {false | (() => number | Promise<number>)} findOffset false where there is no such page
 */
function turnButton(label, findOffset) {
  return h("button", { id: `page-${label.toLowerCase()}`, className: "button", disabled: !findOffset, onclick: () => findOffset && turnTo(findOffset) }, label);
}

/**
 * @param {number} total
 * @param {NonNullable<PagerOptions["jump"]>} jump
 */
function jumpForm(total, { label, offsetOf }) {
  // A position may be pasted as it is shown, with commas.
  const position = h("input", { id: "page-jump", inputMode: "numeric", pattern: " *[0-9][0-9, ]*", required: true, placeholder: label, ariaLabel: label, autocomplete: "off" });
  const form = h("form", "", position);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const wanted = Math.min(Number(position.value.replace(/\D/g, "")), Number.MAX_SAFE_INTEGER);
    position.value = "";
    position.blur();
    turnTo(async () => {
      const offset = await offsetOf(wanted);
      return offset < total ? offset : lastOffset(total);
    });
  });
  return form;
}

/**
 * @param {Page<unknown>} page
 * @param {PagerOptions} options
 */
export function pager({ total, offset, rows }, { omitted, countRows, jump = { label: "Go to row", offsetOf: (row) => row - 1 } } = {}) {
  const end = offset + rows.length;
  if (offset === 0 && end >= total) return total === 0 ? h("p", "empty", omitted || "There are none.") : omitted && h("p", "rest", omitted);
  if (embedded) return h("p", "rest", `The first ${count(end)} of ${count(total)}`);
  const isPastEnd = rows.length === 0;
  const hasNext = !isPastEnd && end < total;
  const findTotal = total < Infinity ? () => total : countRows;
  return h(
    "nav",
    { className: "pager", ariaLabel: "Pages" },
    omitted && h("span", "omitted", omitted),
    h("output", "", isPastEnd ? `The list ends before row ${count(offset + 1)}` : [`${count(offset + 1)}–${count(end)}`, total < Infinity && ` of ${count(total)}`]),
    jumpForm(total, jump),
    turnButton("First", offset > 0 && (() => 0)),
    turnButton("Previous", offset > 0 && (() => offset - PAGE_ROWS)),
    turnButton("Next", hasNext && (() => end)),
    findTotal && turnButton("Last", (hasNext || isPastEnd) && (async () => lastOffset(await findTotal()))),
  );
}
