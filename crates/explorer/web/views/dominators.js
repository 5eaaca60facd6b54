// The dominator tree: a picture to zoom into, over a table that unfolds.

import { ask, embedded } from "../api.js";
import { h, joined, nodes, visible } from "../dom.js";
import { bytes, count, counted, percent, splitPackage } from "../format.js";
import { pageAt, pager } from "../pager.js";
import { ID_COLUMN, heading, link, notice, objectLink } from "../parts.js";
import { current, urlOf, urlWith } from "../route.js";
import { frameOrUnknown } from "../stacks.js";
import { countColumn, minor, shareColumns, sizeColumn, table, tableRow } from "../table.js";
import { heapBytes } from "./overview.js";

const TILE_PX = 25;
const UNFOLDED_ROWS = "15";
/** A narrower tile has no room for a name. */
const MIN_PART_NAMED = 0.03;

/**
 * @param {Tile} tile
 * @param {number} whole
 */
function tileBox(tile, whole) {
  const name = (tile.kind === "class" && tile.class.includes(".") ? "class " : "") + splitPackage(tile.class)[1];
  const label = tile.id ? [tile.via && h("span", "via", `${tile.via} `), name] : `${name} × ${count(tile.objects)}`;
  const href = tile.id ? urlOf("dominators", { id: tile.id }) : urlOf("objects", { set: tile.set ?? "" });
  const box = link(href, tile.id ? "tile" : "tile summed", tile.bytes / whole > MIN_PART_NAMED && [label, h("span", "faint", ` ${bytes(tile.bytes)}`)]);
  box.title = visible(`${tile.via ? `${tile.via}: ` : ""}${tile.class}\n${bytes(tile.bytes)} in ${counted(tile.objects, "object")}, ${percent(tile.bytes, whole)}`);
  box.tabIndex = -1;
  return box;
}

/**
 * Each tile lies under the one that dominates it, as wide as what it retains.
 * @param {Picture} picture
 */
function icicle({ tiles, retained }) {
  const starts = [0];
  const inherited = [0];
  let [hues, depth] = [0, -1];
  const boxes = tiles.map((tile) => {
    const start = starts[tile.depth];
    const isFirst = tile.depth > depth;
    depth = tile.depth;
    starts[tile.depth + 1] = start;
    starts[tile.depth] = start + tile.bytes;
    // A large part of a fork, but for the first, gets a colour of its own.
    const forks = tile.id && tile.bytes / retained > MIN_PART_NAMED && !isFirst;
    const hue = forks ? ++hues % 6 : inherited[depth];
    inherited[depth + 1] = hue;
    const box = tileBox(tile, retained);
    box.classList.add(`hue${hue}`);
    Object.assign(box.style, { left: `${(100 * start) / retained}%`, width: `${(100 * tile.bytes) / retained}%`, top: `${tile.depth * TILE_PX}px` });
    return box;
  });
  const picture = h("div", { className: "icicle", role: "img", ariaLabel: "The dominator tree" }, boxes);
  picture.style.height = `${tiles.reduce((most, { depth }) => Math.max(most, depth + 1), 0) * TILE_PX}px`;
  return picture;
}

/** The unfolded objects are in the URL, so that Back finds the tree as it was. */
function unfoldedIds() {
  return current().query.open?.split("-") ?? [];
}

/**
 * @param {Id} id
 * @param {boolean} open
 */
function rememberUnfolded(id, open) {
  const ids = [...unfoldedIds().filter((other) => other !== id), ...(open ? [id] : [])];
  history.replaceState(history.state, "", urlWith({ open: ids.join("-") || undefined, offset: current().query.offset }));
}

/**
 * @param {number} depth
 * @param {Child[]} children
 */
function indented(depth, ...children) {
  const line = h("span", "branch", children);
  line.style.marginLeft = `${depth * 16}px`;
  return line;
}

/** @type {Column<Branch>} */
const SITE_COLUMN = { title: "Most allocated at", style: "site", cell: ({ allocated }) => allocated?.sites.slice(0, 1).map(({ frame }) => frameOrUnknown(frame)) };

/**
 * @param {number} depth
 * @param {number} whole
 * @param {Branch | undefined} example In a dump that carries samples, every row has them.
 * @returns {Column<Branch>[]}
 */
function treeColumns(depth, whole, example) {
  const twisty = (/** @type {Branch} */ row) =>
    row.retained_objects > 1 && !embedded ? h("button", { className: "twisty", ariaExpanded: "false", ariaLabel: "Unfold", tabIndex: -1 }) : h("span", "twisty");
  return [
    { title: "Object", cell: (row) => indented(depth, twisty(row), row.via && h("span", "code via", `${row.via} `), objectLink(row)) },
    example?.allocated ? SITE_COLUMN : ID_COLUMN,
    minor(countColumn("Objects", (row) => row.retained_objects)),
    ...(example?.allocated ? [] : [minor(sizeColumn("Shallow", (/** @type {Branch} */ row) => row.shallow))]),
    ...shareColumns("Retained", (/** @type {Branch} */ row) => row.retained, whole),
  ];
}

/**
 * A row of the tree that is no object. Its text is in the first column, since a narrow window leaves others out.
 * @param {number} depth
 * @param {Child} note
 */
function noteRow(depth, note) {
  const row = h("tr", { className: "row", tabIndex: -1 }, h("td", "", indented(depth, h("span", "twisty"), note)));
  row.dataset.depth = `${depth}`;
  return row;
}

/**
 * @param {Error} error
 * @param {number} depth
 */
function failedRow(error, depth) {
  return error.name !== "AbortError" && noteRow(depth, notice(error.message, "failed"));
}

/**
 * An object's row, and the rows below it if it is unfolded.
 * @param {Branch} object
 * @param {number} depth
 * @param {number} whole
 * @returns {Promise<Child>}
 */
async function treeRows(object, depth, whole) {
  const row = tableRow(treeColumns(depth, whole, object), object);
  row.dataset.depth = `${depth}`;
  const button = row.querySelector("button");
  if (!button) return row;
  button.addEventListener("click", async () => {
    const open = button.ariaExpanded === "false";
    button.ariaExpanded = `${open}`;
    rememberUnfolded(object.id, open);
    const below = open && (await childRows(object.id, depth + 1, whole).catch((error) => failedRow(error, depth + 1)));
    if (!below) button.ariaExpanded = "false";
    while (row.nextSibling instanceof HTMLElement && Number(row.nextSibling.dataset.depth) > depth) row.nextSibling.remove();
    if (button.ariaExpanded === "true") row.after(...nodes(below));
  });
  if (!unfoldedIds().includes(object.id)) return row;
  button.ariaExpanded = "true";
  return [row, await childRows(object.id, depth + 1, whole)];
}

/**
 * @param {Id} id
 * @param {number} depth
 * @param {number} whole
 */
async function childRows(id, depth, whole) {
  const { objects: rows, dominated: total } = await ask("top", { under: id, limit: UNFOLDED_ROWS });
  const more = noteRow(depth, link(urlOf("dominators", { id }), "action", `All ${count(total)}`));
  return [await Promise.all(rows.map((row) => treeRows(row, depth, whole))), total > rows.length && more];
}

/**
 * The server names only the nearest dominators. If there are more, a gap leads up to them.
 * @param {Brief[]} ancestors
 */
async function breadcrumb(ancestors) {
  const { dominator: hidden } = await ask("show", { target: ancestors[0].id });
  const gap = hidden && Object.assign(link(urlOf("dominators", { id: hidden.id }), "gap", "…"), { title: "More dominators lie between" });
  const crumbs = ancestors.map((above) => link(urlOf("dominators", { id: above.id }), "code", splitPackage(above.class)[1]));
  return h("nav", "crumbs", joined([link(urlOf("dominators"), "", "Whole heap"), gap, ...crumbs], " › "));
}

/** @param {Query} query */
export async function dominatorsView({ id, offset }) {
  const [picture, { objects, dominated }, whole] = await Promise.all([ask("picture", { under: id }), ask("top", { under: id, offset }), heapBytes()]);
  const page = pageAt(objects, dominated, offset);
  const tree = table(treeColumns(0, whole, page.rows[0]), []);
  tree.tBodies[0].append(...nodes(await Promise.all(page.rows.map((row) => treeRows(row, 0, picture.retained)))));
  const top = picture.ancestors.at(-1);
  return [
    heading("Dominators", top ? [objectLink(top), ` retains ${bytes(picture.retained)}, ${percent(picture.retained, whole)} of the heap`] : "Each object with all that would be freed without it."),
    top && (await breadcrumb(picture.ancestors)),
    icicle(picture),
    page.rows.length > 0 && tree,
    pager(page),
  ];
}
