// Elements are built from nodes and text, never from markup, so text from a heap stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} look a class name, or properties
 * @param {Child[]} children
 */
export function h(tag, look, ...children) {
  const element = document.createElement(tag);
  if (look) Object.assign(element, typeof look === "string" ? { className: look } : look);
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (typeof child === "string") return [visible(child)];
  return child ? [child] : [];
}

/**
 * Spells out the characters that are invisible, or that could reorder a line.
 * @param {string} text
 */
export function visible(text) {
  const spelled = (/** @type {string} */ it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?![\n\t])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, spelled);
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no #${id}`);
}

/** @param {() => void} use */
export function withStorage(use) {
  try {
    use();
  } catch {
    // An attachment is often opened in a sandbox, which has no storage.
  }
}

/**
 * @param {Child[]} parts
 * @param {string} separator
 */
export function joined(parts, separator = " · ") {
  return parts.filter(Boolean).flatMap((part, place) => (place ? [separator, part] : [part]));
}
