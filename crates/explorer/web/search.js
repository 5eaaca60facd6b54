// The search box. It finds out where a text leads before it leaves the current view.

import { Refusal, ask } from "./api.js";
import { byId, h, nodes } from "./dom.js";
import { capitalized } from "./format.js";
import { classNameOf } from "./parts.js";
import { urlOf } from "./route.js";

/** An id, `class Name`, or a name that goes on after a class, as a field or a nested class does. */
const LOOKS_LIKE_TARGET = /^0[xX]|^class |(^|\.)[A-Z][\w$]*\.[\w$]/;

const LOOKS_LIKE_SET = /^[a-z]+:|\|/;

const box = byId("search", HTMLInputElement);
const message = byId("not-found", HTMLElement);

/**
 * The server answers with an object whether the text names a field or a class, so the names tell which it was.
 * @param {string} text
 * @param {string} className
 */
function namesClass(text, className) {
  const dotted = (/** @type {string} */ name) => `.${name.replace(/(\$\$Lambda).*/, "$1").replaceAll("$", ".")}`;
  return dotted(className).endsWith(dotted(text));
}

/** @param {string} target */
async function targetUrl(target) {
  const name = classNameOf(await ask("show", { target }));
  return namesClass(target, name) ? urlOf("class", { name }) : urlOf("object", { id: target });
}

/** @param {string} text */
async function destination(text) {
  const words = /^"(.+)"$/s.exec(text)?.[1];
  const set = words ? `text:${JSON.stringify(words)}` : LOOKS_LIKE_SET.test(text) && text;
  if (set) {
    // A refusal is shown under the box, where the text can be mended.
    await ask("objects", { target: set });
    return urlOf("objects", { set });
  }
  const filter = text || undefined;
  const filtered = async () => (await ask("histo", { filter })).total_rows > 0 && urlOf("classes", { filter });
  if (!LOOKS_LIKE_TARGET.test(text)) return (await filtered()) || targetUrl(text);
  try {
    return await targetUrl(text);
  } catch (error) {
    const url = error instanceof Refusal && (await filtered());
    if (url) return url;
    throw error;
  }
}

/**
 * The server's message, in which each of the nearest names can be chosen.
 * @param {string} text
 */
function withSuggestions(text) {
  const [, start, names] = /^(.*; did you mean )(.*)\?$/s.exec(text) ?? [];
  if (!names) return capitalized(text);
  const suggestion = (/** @type {string} */ name) => h("button", { type: "button", className: "code action", onclick: () => search(name) }, name);
  return [capitalized(start), names.split(", ").map(suggestion)];
}

/** @param {string} text */
async function search(text) {
  message.hidden = true;
  box.value = text;
  try {
    const url = await destination(text.trim());
    // The user may have typed on while the server was asked.
    if (box.value !== text) return;
    box.value = "";
    box.blur();
    location.hash = url;
  } catch (error) {
    if (!(error instanceof Error) || error.name === "AbortError") return;
    message.replaceChildren(...nodes(withSuggestions(error.message)));
    message.hidden = false;
  }
}

export function listenToSearch() {
  const dismiss = () => (message.hidden = true);
  byId("go", HTMLElement).addEventListener("submit", (event) => {
    event.preventDefault();
    search(box.value);
  });
  box.addEventListener("input", dismiss);
  addEventListener("hashchange", dismiss);
  addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
  addEventListener("pointerdown", ({ target }) => target instanceof Element && !target.closest("#go") && dismiss());
}
