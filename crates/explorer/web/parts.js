// What the views are made of: headings, classes, objects, paths and stacks.

import { embedded } from "./api.js";
import { h, joined, visible } from "./dom.js";
import { capitalized, count, counted, plain, sourcePlace, splitPackage } from "./format.js";
import { current, urlOf, urlWith } from "./route.js";
import { creatorLines } from "./stacks.js";
import { countColumn, minor, shareColumns, table } from "./table.js";

/**
 * An offline report has nothing behind a link.
 * @param {string} href
 * @param {string} className
 * @param {Child[]} children
 */
export function link(href, className, ...children) {
  return embedded ? h("span", className, children) : h("a", { href, className }, children);
}

/**
 * @param {Child} title
 * @param {Child[]} notes
 */
export function heading(title, ...notes) {
  return h("header", "", h("h1", "", title), h("p", "faint", joined(notes)));
}

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export function section(title, ...children) {
  return h("section", "", h("h2", "", title), children);
}

/** @param {[label: string, figure: string, note?: Child][]} figures */
export function figureStrip(figures) {
  const cells = figures.map(([label, figure, note]) => h("div", "", h("dt", "", label), h("dd", "", figure), h("dd", "faint", note)));
  return h("dl", "figures", cells);
}

/**
 * Links that set one argument of this view. The first is the default.
 * @param {string} name
 * @param {[value: string | undefined, label: Child][]} options
 */
export function choices(name, options, className = "tabs") {
  const chosen = current().query[name];
  const option = (/** @type {typeof options[0]} */ [value, label]) =>
    h("a", { href: urlWith({ [name]: value }), ariaCurrent: value === chosen ? "true" : null }, label);
  return h("nav", className, options.map(option));
}

/** @param {string} name */
export function qualified(name) {
  const [prefix, rest] = splitPackage(name);
  return [h("span", "package", prefix), rest];
}

/**
 * Opens exactly the objects that a figure counted.
 * @param {string} set
 * @param {string} className
 * @param {Child[]} children
 */
export function setLink(set, className, ...children) {
  return link(urlOf("objects", { set }), className, children);
}

/**
 * Sets `filter` in the URL as the user types.
 * @param {string} label
 * @param {Query} query
 */
export function filterBox(label, query) {
  const box = h("input", { id: "filter", type: "search", placeholder: label, ariaLabel: label, value: query.filter ?? "", spellcheck: false, autocomplete: "off" });
  box.addEventListener("input", () => location.replace(urlWith({ filter: box.value || undefined })));
  return box;
}

/**
 * @param {string} name
 * @param {Id} [loader] Without it, the link stands for every class of that name.
 */
export function classLink(name, loader) {
  const linked = link(urlOf("class", { name, loader }), "code name", h("span", "", qualified(name)));
  linked.title = visible(name);
  return linked;
}

/** @param {Id} id */
export function idLink(id) {
  return link(urlOf("object", { id }), "code id", id);
}

/**
 * @param {Scalar} value
 * @param {boolean} isText
 */
export function literal(value, isText) {
  return h("span", "code literal", isText && typeof value === "string" ? JSON.stringify(value) : plain(value));
}

/** @param {Pick<Brief, "id" | "class"> & Partial<Brief> | null | undefined} object */
export function objectLink(object) {
  if (!object) return h("span", "code faint", "null");
  const { id, kind, value, size, length } = object;
  const name = length === undefined ? object.class : object.class.replace("[]", `[${length}]`);
  const label = kind === "class" ? [h("span", "keyword", "class "), qualified(classNameOf(object))] : qualified(name);
  const linked = link(urlOf("object", { id }), "code name", h("span", "", label));
  linked.title = visible(`${name} ${id}`);
  const isText = kind === "text" || kind === "thread" || kind === "array";
  const detail = value !== undefined ? literal(value, isText) : size !== undefined && h("span", "faint", counted(size, "entry", "entries"));
  return [linked, detail && h("span", "detail", " ", detail)];
}

/**
 * A collection's key or value: a primitive, or an object with its first fields.
 * @param {Api.ShownItem | null | undefined} item
 */
export function itemLink(item) {
  if (item && !("id" in item)) return literal(item.value ?? "…", true);
  // The link has the class's name, with which a preview starts.
  const fields = item?.preview?.replace(/^[^{([]*/, "");
  return [objectLink(item), fields && h("span", "detail code faint", " ", fields)];
}

/**
 * The name of an object's class; for a class object, of the class that it stands for.
 * @param {{ class: string, kind?: Api.ObjectKind }} object
 */
export function classNameOf(object) {
  return object.kind === "class" ? object.class.slice("class ".length) : object.class;
}

/** @type {Column<{ id: Id }>} */
export const ID_COLUMN = { style: "address", cell: ({ id }) => idLink(id) };

/**
 * @param {ClassRow[]} classes
 * @param {number} whole
 * @param {string} [within] the set whose objects the rows count, unless they count the whole heap's
 */
export function classTable(classes, whole, within) {
  const partOf = (/** @type {ClassRow} */ { name, loader }) => setLink(`${within} | class ${JSON.stringify(`${name}@${loader}`)}`, "code name", h("span", "", qualified(name)));
  /** @type {Column<ClassRow>[]} */
  const columns = [
    { cell: (row) => (within ? partOf(row) : classLink(row.name, row.loader)) },
    minor(countColumn(null, (row) => row.count)),
    ...shareColumns(null, (/** @type {ClassRow} */ row) => row.shallow, whole),
  ];
  return table(columns, classes);
}

/** @param {Step} step */
function stepVia({ via, repeat, via_kind: kind }) {
  const name = { root: "", static: `static ${via}`, field: `.${via}`, element: via, implied: via }[kind];
  return repeat ? `${name} ×${count(repeat)}` : name;
}

/**
 * One step of a path.
 * @param {string} via
 * @param {Child} what
 * @param {Child} [id]
 */
export function stepLine(via, what, id) {
  return h("div", { className: "step row", tabIndex: -1 }, h("span", "code via", via), h("span", "what", what), id);
}

/**
 * From the root down. With `fold`, the way to the class of the last static field starts closed.
 * @param {Path} path
 */
export function pathList({ root, steps }, fold = true) {
  const staticClass = steps.findLastIndex((step) => step.static) - 1;
  const folded = fold && staticClass > 1 ? staticClass : 0;
  const line = (/** @type {Step} */ step) => stepLine(stepVia(step), objectLink(step), idLink(step.id));
  const origin = `From ${root.description}`;
  const start = folded
    ? h("details", "", h("summary", "origin row", origin, h("span", "faint", `, in ${count(folded)} steps`)), steps.slice(0, folded).map(line))
    : h("div", "origin", origin);
  return h("div", "path", start, creatorLines(root), steps.slice(folded).map(line));
}

/** @param {Api.Finding[]} findings */
export function findingLines(findings) {
  return findings.map(({ text, advice }) => h("p", "remark", text, " ", h("strong", "", advice)));
}

/** @param {StackFrame} frame */
export function frameLine(frame) {
  const start = frame.function.lastIndexOf(".", frame.function.lastIndexOf(".") - 1) + 1;
  const name = [h("span", "package", frame.function.slice(0, start)), frame.function.slice(start)];
  return h("span", "code", name, " ", h("span", "faint", sourcePlace(frame)));
}

/**
 * A row that opens. What it hides is built when it first does.
 * @param {Child} summary
 * @param {() => Child} body
 */
export function disclosure(summary, body, open = false) {
  const details = h("details", { className: "disclosure", open }, h("summary", "row", summary));
  const fill = () => details.append(h("div", "body", body()));
  if (open) fill();
  else details.addEventListener("toggle", fill, { once: true });
  return details;
}

/** @param {string} text */
export function notice(text, className = "notice") {
  return h("p", className, capitalized(text));
}
