// The system properties and the flags of the JVM.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { filterBox, heading, section } from "../parts.js";
import { table } from "../table.js";

/** @param {Query} query */
export async function propertiesView(query) {
  const { flags, properties } = await ask("properties");
  const passes = (/** @type {string} */ text) => text.toLowerCase().includes(query.filter?.toLowerCase() ?? "");
  /** @type {Column<Api.Property>[]} */
  const columns = [
    { style: "field", cell: ({ name }) => h("span", "code", name) },
    { style: "wrapping", cell: ({ value }) => h("span", "code literal", value) },
  ];
  const given = flags?.filter(passes).map((flag) => h("div", "sample code", flag));
  return [
    heading("Properties"),
    h("div", "controls", filterBox("Filter", query)),
    section("JVM flags", given?.length ? given : h("p", "empty", given ? "There are none." : "This dump does not tell them; one by tenure dump does.")),
    section("System properties", table(columns, properties.filter(({ name, value }) => passes(`${name}=${value}`)))),
  ];
}
