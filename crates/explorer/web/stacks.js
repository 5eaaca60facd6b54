// The stacks that the agent recorded: of a recording, and those that a dump carries.

import { h } from "./dom.js";
import { bytes, counted, percent } from "./format.js";
import { classLink, disclosure, frameLine } from "./parts.js";
import { amount, bar } from "./table.js";

/**
 * A line that ends in a size with its bar, aligned as in a table.
 * @param {Child} text
 * @param {number} size
 * @param {number} whole
 */
export function measured(text, size, whole) {
  return [h("span", "what", text), h("span", "size", amount(bytes(size))), h("span", "gauge", bar(size, whole)), h("span", "share", percent(size, whole))];
}

/** @param {StackFrame[]} stack */
export function stackLines(stack) {
  return stack.map((frame) => h("div", `line frame ${frame.kind ?? ""}`, frameLine(frame)));
}

/** @param {StackFrame | null | undefined} frame */
export function frameOrUnknown(frame) {
  return frame ? frameLine(frame) : h("span", "faint", "an unknown stack");
}

/** @param {Allocated} allocated */
function basis({ samples, interval, older_share: older, unattributed_share: unattributed, margin, approximate }) {
  const estimate = `${approximate ? "A rough" : "An"} estimate from ${counted(samples, "sample")}, one per ${bytes(interval)}.`;
  const rest = Math.round(100 * unattributed);
  if (rest > 0) return `${estimate} At most ${Math.round(100 * older)}% is older than the agent, and no sample stands for another ${rest}%.`;
  if (margin >= 1) return `${estimate} This is too small to tell how much is older than the agent.`;
  return `${estimate} ${Math.round(100 * older)}% (±${Math.round(100 * margin)}) is older than the agent.`;
}

/** @param {Allocated} allocated */
function classBasis({ sites }) {
  if (sites.length === 0) return "Matched by class: the recording has no sample of its classes.";
  return "Matched by class: these sites made such objects, which need not be these ones. The sizes are what they allocated during the recording.";
}

/**
 * Who allocated what an object retains.
 * @param {Allocated} allocated
 * @param {number} retained
 */
export function allocationSites(allocated, retained, unfolded = false) {
  const isByClass = allocated.matched_by === "class";
  // A site that is matched by class has the bytes of the whole recording, which are no share of what is retained.
  const summary = (/** @type {Api.AllocationSite} */ { frame, class: name, bytes: size }) =>
    isByClass
      ? [h("span", "what", frameOrUnknown(frame), h("span", "faint", " · "), classLink(name)), h("span", "size", amount(bytes(size)))]
      : measured([frameOrUnknown(frame), h("span", "faint", " · mostly "), classLink(name)], size, retained);
  const site = (/** @type {Api.AllocationSite} */ site, /** @type {number} */ place) =>
    disclosure(
      summary(site),
      () => [h("p", "faint", counted(site.samples, "sample")), stackLines(site.stack)],
      unfolded && place === 0,
    );
  return [allocated.sites.map(site), h("p", "basis", isByClass ? classBasis(allocated) : basis(allocated))];
}

/**
 * Who made the global references of a JNI root.
 * @param {Path["root"]} root
 */
export function creatorLines({ created_by: creators }) {
  if (creators?.length === 0) return h("div", "creator faint", "creator not recorded (the JVM's own, older than the recording, or not copied yet)");
  return creators?.map(({ frame, stack, references }) =>
    h("div", "creator", disclosure(h("span", "what", "created at ", frameOrUnknown(frame), references > 1 && h("span", "tag", counted(references, "reference"))), () => stackLines(stack))),
  );
}
