// The GC roots by kind, and the references that let go of their objects.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { capitalized, count, counted } from "../format.js";
import { heading, section, setLink } from "../parts.js";
import { countColumn, shareColumns, sizeColumn, table } from "../table.js";
import { heapBytes } from "./overview.js";

/**
 * @param {string} title
 * @param {(row: Api.References) => Api.Group} groupOf
 * @returns {Column<Api.References>}
 */
function setColumn(title, groupOf) {
  return { title, style: "count", cell: (row) => setLink(groupOf(row).set, "", count(groupOf(row).count)) };
}

export async function rootsView() {
  const [{ roots, references, finalizer_queue: queue }, whole] = await Promise.all([ask("roots"), heapBytes()]);
  /** @type {Column<Api.Group>[]} */
  const kinds = [
    { title: "Kind", cell: ({ set, name }) => setLink(set, "", capitalized(name)) },
    countColumn("Objects", (row) => row.count),
    ...shareColumns("Retained", (/** @type {Api.Group} */ row) => row.retained ?? 0, whole),
  ];
  /** @type {Column<Api.References>[]} */
  const weaker = [
    { title: "Kind", cell: ({ name }) => capitalized(name) },
    setColumn("References", (row) => row),
    setColumn("Referents", (row) => row.referents),
    setColumn("Not strong", (row) => row.not_strongly_held),
    sizeColumn("Only theirs", (row) => row.only_held.bytes),
  ];
  return [
    heading("Roots", "Where every path starts. An object can be a root of several kinds."),
    table(kinds, roots),
    section(
      "References that let go",
      table(weaker, references),
      h("p", "basis", "“Not strong” counts the referents that nothing holds strongly, and “Only theirs” all that such references alone keep. ", queue !== null && `${counted(queue, "object waits", "objects wait")} for the finalizer thread.`),
    ),
  ];
}
