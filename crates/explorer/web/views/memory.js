// How the memory of the process changed during a recording.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { bytes, counted, signed } from "../format.js";
import { figureStrip, section } from "../parts.js";
import { amount, bar, minor, sizeColumn, table } from "../table.js";
import { recordingHeading } from "./recording.js";

/** @param {Api.Gauge} gauge */
function change(gauge) {
  return gauge.last_bytes - gauge.first_bytes;
}

/** @param {Api.Gauge} rss */
function residentFigures(rss) {
  return figureStrip([
    ["Resident at the end", bytes(rss.last_bytes), counted(rss.samples, "reading")],
    ["Change", signed(change(rss), bytes), `from ${bytes(rss.first_bytes)}`],
    ["Peak", bytes(rss.peak_bytes)],
  ]);
}

/** @param {Api.Gauge[]} categories */
function categoryTable(categories) {
  const most = Math.max(...categories.map((gauge) => Math.abs(change(gauge))));
  /** @type {Column<Api.Gauge>[]} */
  const columns = [
    { title: "Category", cell: ({ name }) => name },
    minor(sizeColumn("First", (gauge) => gauge.first_bytes)),
    sizeColumn("Last", (gauge) => gauge.last_bytes),
    minor(sizeColumn("Peak", (gauge) => gauge.peak_bytes)),
    { title: "Change", style: "size change", cell: (gauge) => amount(signed(change(gauge), bytes)) },
    { style: "gauge", cell: (gauge) => bar(change(gauge), most) },
  ];
  return table(columns, categories);
}

export async function memoryView() {
  const recorded = await ask("recording");
  const { rss, native_memory: categories } = recorded.memory;
  return [
    recordingHeading("Memory", recorded),
    rss && residentFigures(rss),
    section("What the JVM committed", categories.length ? categoryTable(categories) : h("p", "empty", "The recording has no categories. The JVM records them with -XX:NativeMemoryTracking=summary.")),
  ];
}
