// Which two of the served heaps Diff compares.

import { ask, files } from "../api.js";
import { h } from "../dom.js";
import { choices, notice } from "../parts.js";
import { current, urlOf } from "../route.js";

/** The places of the heaps among the files. */
export const heaps = files.flatMap(({ kind }, place) => (kind === "heap" ? [place] : []));

/** The oldest comes first. If a dump does not tell its time, the order of the command line holds. */
async function heapsByTime() {
  const dated = await Promise.all(heaps.map(async (place) => ({ place, time: (await ask("report", {}, place)).summary.dumped_at_unix_ms })));
  return dated.every(({ time }) => time > 0) ? dated.sort((one, other) => one.time - other.time).map(({ place }) => place) : heaps;
}

/**
 * Without a baseline in the URL, a heap is compared with the one before it, and the oldest with the
 * one after it. The view belongs to the later heap, because its links lead into that.
 * @param {Query} query
 */
export async function usualComparison(query) {
  if (query.old !== undefined || heaps.length < 2) return undefined;
  const ordered = await heapsByTime();
  const later = Math.max(1, ordered.indexOf(current().file));
  return urlOf("diff", { ...query, old: `${ordered[later - 1]}` }, ordered[later]);
}

/**
 * @param {number} old the place of the baseline
 * @param {Api.Answers["diff"]} diff
 */
export function baselineControls(old, diff) {
  const { file, query } = current();
  const others = heaps.filter((place) => place !== file);
  const isBackwards = diff.new.dumped_at_unix_ms > 0 && diff.old.dumped_at_unix_ms > diff.new.dumped_at_unix_ms;
  return [
    files[old].warnings.map((warning) => notice(`${files[old].name}: ${warning}`)),
    isBackwards && notice("The baseline is the later dump, so what is shown as growth was freed."),
    h(
      "div",
      "controls",
      others.length > 1 && [h("span", "faint", "Baseline"), choices("old", others.map((place) => [`${place}`, files[place].name]), "segments")],
      h("a", { className: "button", href: urlOf("diff", { old: `${file}`, tab: query.tab }, old) }, "Swap"),
    ),
  ];
}
