// What grew since another dump, and under which holder.

import { ask, embedded, files } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, count, signed, utcTime } from "../format.js";
import { pageOf } from "../pager.js";
import { choices, classLink, figureStrip, heading, notice, pathList, section } from "../parts.js";
import { amount, bar, countColumn, minor, pagedTable, sizeColumn, table } from "../table.js";
import { baselineControls, heaps } from "./baseline.js";
import { holderLink } from "./waste.js";

const SECONDS_PER_HOUR = 3600;

/**
 * @param {ClassChange[]} changes
 * @returns {Column<ClassChange>[]}
 */
function changeColumns(changes) {
  const most = changes.reduce((most, change) => Math.max(most, Math.abs(change.shallow_delta)), 0);
  return [
    { title: "Class", cell: ({ name }) => classLink(name) },
    { title: "Objects", style: "count", cell: (row) => signed(row.count_delta, count) },
    { title: "Shallow", style: "size change", cell: (row) => amount(signed(row.shallow_delta, bytes)) },
    { style: "gauge", cell: (row) => bar(row.shallow_delta, most) },
  ];
}

/** @param {GrownHolder} holder */
function holderCard({ field, path, added, ...holder }) {
  const lengths = holder.length_after === null ? "" : `, from ${count(holder.length_before ?? 0)} to ${count(holder.length_after)} entries`;
  const nested = holder.retained_delta - holder.own_delta;
  const inner = nested > 0 ? ` Of that, ${bytes(nested)} are counted under ${holder.includes.join(", ")}.` : "";
  const others = holder.held_by.filter((other) => other !== field);
  const columns = changeColumns(added).map((column) => ({ ...column, title: null }));
  return h(
    "article",
    "card",
    h("div", "card-head", h("h3", "", holderLink(field)), h("span", "card-figure", signed(holder.own_delta, bytes))),
    h("p", "remark", `Grew from ${bytes(holder.retained_before)} to ${bytes(holder.retained_after)}${lengths}.${inner}`),
    others.length > 0 && h("p", "remark", "Also held by ", joined(others.map(holderLink), ", "), "."),
    h("div", "halves", h("div", "", h("h4", "", "Held by"), pathList(path)), h("div", "", h("h4", "", "Added"), table(columns, added))),
  );
}

/** @param {Api.SteadyHolder} steady */
function steadyCard({ holder, path, retained, entries, growth, bytes_per_s: rate, shared_with: sharers }) {
  const hourly = rate !== null && h("span", "faint", `${bytes(Math.round(rate * SECONDS_PER_HOUR))} an hour`);
  const dumps = retained.map((_, place) => place);
  const most = Math.max(...retained);
  /** @type {Column<number>[]} */
  const columns = [
    { title: "Dump", cell: (place) => `${place + 1}` },
    countColumn("Entries", (place) => entries[place]),
    sizeColumn("Retained", (place) => retained[place]),
    { style: "gauge", cell: (place) => bar(retained[place], most) },
  ];
  return h(
    "article",
    "card",
    h("div", "card-head", h("h3", "", holderLink(holder)), h("span", "card-figure", signed(growth, bytes), hourly)),
    sharers.length > 0 && h("p", "remark", "What it shares with ", joined(sharers.map(holderLink), ", "), " is split evenly."),
    h("div", "halves", h("div", "", h("h4", "", "Held by"), pathList(path)), table(columns, dumps)),
  );
}

/** @param {Api.Budget} budget */
function budgetNotice({ kind, name, limit, actual, passed, holder, path }) {
  const unit = kind === "instances" ? count : bytes;
  const subject = { instances: `The number of ${name}`, retained: `What ${name} retains`, growth: "The growth", holder_growth: `The growth of ${name}` }[kind];
  const most = holder && holder !== name ? ` Most is held by ${holder}.` : "";
  const sentence = `${subject}, ${unit(Math.max(actual, 0))}, is ${passed ? "within" : "over"} the budget of ${unit(limit)}.${most}`;
  return h("div", "budget", notice(sentence, passed ? "notice calm" : "notice error"), path && pathList(path));
}

/** @param {Api.Answers["diff"]} diff */
function holdersPanel({ holders, steady }) {
  const grown = holders.length ? holders.map(holderCard) : h("p", "empty", "No holder grew by a telling amount.");
  if (!steady) return grown;
  return [section("What grew at every step", steady.length ? steady.map(steadyCard) : h("p", "empty", "No holder grew at every step.")), section("From the first dump to the last", grown)];
}

/**
 * An offline page has one comparison, whose name has those of its heaps.
 * @param {Query} query
 * @param {ServedFile} file
 */
export async function diffView(query, file) {
  const old = Number(query.old);
  if (!embedded && !heaps.includes(old)) throw new Error("Diff needs two heaps, as in: tenure serve before.hprof after.hprof");
  const diff = await ask("diff", { old: query.old, limit: "10" });
  /** @type {Column<ClassChange>[]} */
  const columns = [...changeColumns(diff.classes), minor(countColumn("Objects now", (row) => row.count_after)), minor(sizeColumn("Shallow now", (row) => row.shallow_after))];
  const facts = (/** @type {Summary} */ summary) => joined([`${count(summary.reachable_objects)} objects`, utcTime(summary.dumped_at_unix_ms)]);
  return [
    heading("Diff", embedded ? file.name : `From ${files[old].name} to ${file.name}`),
    !embedded && baselineControls(old, diff),
    figureStrip([
      ["Growth", signed(diff.new.reachable_total - diff.old.reachable_total, bytes), `${signed(diff.objects_delta, count)} objects`],
      ["Before", bytes(diff.old.reachable_total), facts(diff.old)],
      ["After", bytes(diff.new.reachable_total), facts(diff.new)],
    ]),
    diff.budgets && section("Budgets", diff.budgets.map(budgetNotice)),
    choices("tab", [[undefined, "Holders"], ["classes", "Classes"]]),
    query.tab ? pagedTable(columns, pageOf(diff.classes, query)) : holdersPanel(diff),
  ];
}
