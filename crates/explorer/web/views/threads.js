// Threads, their stacks, and what each frame holds.

import { ask } from "../api.js";
import { h, joined } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { pageAt, pager } from "../pager.js";
import { disclosure, frameLine, heading, idLink, objectLink } from "../parts.js";
import { measured } from "../stacks.js";
import { amount } from "../table.js";
import { heapBytes } from "./overview.js";

/** @param {Brief} local */
function localLine(local) {
  return h("div", { className: "line local row", tabIndex: -1 }, h("span", "what", objectLink(local)), h("span", "size", amount(bytes(local.retained))));
}

/** @param {Thread} thread */
function threadBody({ id, frames, locals = [], thread_locals: threadLocals = 0, waiting_for: lock }) {
  const facts = [
    ["Thread ", idLink(id)],
    threadLocals > 0 && `${bytes(threadLocals)} in ThreadLocals`,
    lock && ["waits for ", objectLink(lock), lock.owner && [", held by ", idLink(lock.owner)]],
  ];
  return [h("p", "faint", joined(facts)), frames.map((frame) => [h("div", "line", frameLine(frame)), frame.locals?.map(localLine)]), locals.map(localLine)];
}

/**
 * @param {(Thread & { shared?: number })[]} threads
 * @param {number} whole
 */
export function threadList(threads, whole) {
  return threads.map((thread, place) => {
    const state = thread.out_of_memory ? h("span", "tag alert", "out of memory") : thread.state && h("span", "tag", thread.state.toLowerCase().replace("_", " "));
    const { retained = 0, shared = 0 } = thread;
    const sharing = shared > retained / 10 && h("span", "tag", `${bytes(shared)} shared with other threads`);
    return disclosure(measured([thread.name, state, sharing], retained + shared, whole), () => threadBody(thread), place === 0);
  });
}

/**
 * A group as its largest thread, under the name and the size of all.
 * @param {Api.ThreadGroup} group
 */
function standIn({ count: members, name, retained, shared, example }) {
  return { ...example, name: members === 1 ? example.name : `${count(members)} × ${name}`, retained, shared };
}

/** @param {Query} query */
export async function threadsView({ offset }) {
  const [{ groups, total, total_groups: totalGroups }, whole] = await Promise.all([ask("threads", { offset }), heapBytes()]);
  const page = pageAt(groups.map(standIn), totalGroups, offset);
  return [heading("Threads", counted(total, "thread"), "like ones together, by what they retain or share, with the local variables of each frame"), threadList(page.rows, whole), pager(page)];
}
