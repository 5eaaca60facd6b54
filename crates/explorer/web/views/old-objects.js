// The objects that JFR sampled and that were still alive at the end, and who holds them.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, capitalized, count, counted, timeSpan } from "../format.js";
import { pageOf, pager } from "../pager.js";
import { choices, disclosure, findingLines, stepLine } from "../parts.js";
import { frameOrUnknown, stackLines } from "../stacks.js";
import { amount } from "../table.js";
import { recordedClass, recordingHeading } from "./recording.js";

/** @param {Api.OldObjectStep} step */
function sampledStep({ class: name, is_class_object: isClass, via, size, skipped }) {
  const what = [isClass && h("span", "code keyword", "class "), recordedClass(name), size !== null && h("span", "detail faint", " ", counted(size, "entry", "entries"))];
  return [skipped > 0 && stepLine("…", h("span", "faint", `${counted(skipped, "step")} that the JVM left out`)), stepLine(via === "<root>" ? "" : via, what)];
}

/** @param {Api.OldObjectPath | null} path */
function heldBy(path) {
  const steps = path
    ? h("div", "path", h("div", "origin", `From ${path.root}${path.description ? `, ${path.description}` : ""}`), path.steps.map(sampledStep))
    : h("p", "faint", "The recording has no path. JFR records paths with path-to-gc-roots=true.");
  return h("div", "", h("h4", "", "Held by"), steps);
}

/** @param {Api.OldObjectSuspect} suspect */
function suspectCard({ headline, findings, samples, oldest_s: oldest, newest_s: newest, allocated_at: allocated, ...suspect }) {
  return h(
    "article",
    "card",
    h("div", "card-head", h("h3", "", capitalized(headline)), h("span", "card-figure", counted(samples, "sample"))),
    h("p", "remark", "Mostly ", recordedClass(suspect.class), `, from ${timeSpan(newest)} to ${timeSpan(oldest)} old.`),
    findingLines(findings),
    h("div", "halves", heldBy(suspect.path), h("div", "", h("h4", "", "Allocated by"), disclosure(h("span", "what", frameOrUnknown(allocated.frame)), () => stackLines(allocated.stack), true))),
  );
}

/** @param {Api.OldObject} object */
function sampleRow({ class: name, age_s: age, bytes: size, origin, stack, path }) {
  const summary = [h("span", "what", recordedClass(name), h("span", "faint", " in "), frameOrUnknown(origin)), h("span", "size", `${timeSpan(age)} old`), h("span", "size", size !== null && amount(bytes(size)))];
  return disclosure(summary, () => h("div", "halves", heldBy(path), h("div", "", h("h4", "", "Allocated by"), stackLines(stack))));
}

/** @param {Query} query */
export async function oldObjectsView(query) {
  const recorded = await ask("recording");
  const { suspects, old_objects: objects } = recorded;
  const page = pageOf(objects, query);
  return [
    recordingHeading("Old objects", recorded),
    h("p", "basis", "JFR samples a few of the objects that stay alive. The samples show where a leak is; a heap dump tells its size."),
    choices("tab", [[undefined, "Suspects"], ["samples", ["Samples", h("span", "tag", count(objects.length))]]]),
    query.tab ? [page.rows.map(sampleRow), pager(page)] : suspects.length ? suspects.map(suspectCard) : h("p", "empty", "No holder stands out among the samples."),
  ];
}
