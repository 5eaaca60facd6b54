// What grew since another dump, and under which holder.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, signed } from "../format.js";
import { choices, classLink, figureStrip, heading, notice, pathList } from "../parts.js";
import { current } from "../route.js";
import { amount, bar, countColumn, pageOf, pagedTable, sizeColumn, table } from "../table.js";
import { holderLink } from "./waste.js";

/**
 * @param {ClassChange[]} changes
 * @returns {Column<ClassChange>[]}
 */
function changeColumns(changes) {
  const most = changes.reduce((most, change) => Math.max(most, Math.abs(change.shallow_delta)), 0);
  return [
    { title: "Class", cell: ({ name }) => classLink(name) },
    { title: "Objects", style: "count", cell: (row) => signed(row.count_delta, count) },
    { title: "Shallow", style: "size", cell: (row) => amount(signed(row.shallow_delta, bytes)) },
    { style: "gauge", cell: (row) => bar(row.shallow_delta, most) },
  ];
}

/** @param {GrownHolder} holder */
function holderCard({ field, path, added, ...holder }) {
  const lengths = holder.length_after === null ? "" : `, from ${count(holder.length_before ?? 0)} to ${count(holder.length_after)} entries`;
  const nested = holder.retained_delta - holder.own_delta;
  const inner = nested > 0 ? ` Of that, ${bytes(nested)} are counted under ${holder.includes.join(", ")}.` : "";
  const columns = changeColumns(added).map((column) => ({ ...column, title: null }));
  return h(
    "article",
    "card",
    h("div", "card-head", h("h3", "", holderLink(field)), h("span", "card-figure", signed(holder.own_delta, bytes))),
    h("p", "remark", `Grew from ${bytes(holder.retained_before)} to ${bytes(holder.retained_after)}${lengths}.${inner}`),
    h("div", "halves", h("div", "", h("h4", "", "Held by"), pathList(path)), h("div", "", h("h4", "", "Added"), table(columns, added))),
  );
}

/**
 * @param {Query} query
 * @param {ServedFile[]} files
 */
export async function diffView(query, files) {
  const { file } = current();
  const others = files.flatMap(({ kind }, place) => (kind === "heap" && place !== file ? [place] : []));
  const usual = others.findLast((place) => place < file) ?? others[0];
  const old = Number(query.old ?? usual);
  const diff = await ask("diff", { old: `${old}`, limit: "10" });
  /** @type {Column<ClassChange>[]} */
  const columns = [...changeColumns(diff.classes), countColumn("Objects now", (row) => row.count_after), sizeColumn("Shallow now", (row) => row.shallow_after)];
  const holders = diff.holders.length ? diff.holders.map(holderCard) : h("p", "empty", "No holder grew by a telling amount.");
  return [
    heading("Diff", `From ${files[old].name} to ${files[file].name}`),
    files[old].warnings.map((warning) => notice(`${files[old].name}: ${warning}`)),
    others.length > 1 && h("div", "controls", choices("old", others.map((place) => [place === usual ? undefined : `${place}`, files[place].name]), "segments")),
    figureStrip([
      ["Growth", signed(diff.new.reachable_total - diff.old.reachable_total, bytes), `${signed(diff.objects_delta, count)} objects`],
      ["Before", bytes(diff.old.reachable_total), `${count(diff.old.reachable_objects)} objects`],
      ["After", bytes(diff.new.reachable_total), `${count(diff.new.reachable_objects)} objects`],
    ]),
    choices("tab", [[undefined, "Holders"], ["classes", "Classes"]]),
    query.tab ? pagedTable(columns, pageOf(diff.classes, query)) : holders,
  ];
}
