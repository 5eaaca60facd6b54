/**
 * What export/html.rs writes. A frame is its function, its place in the source and its kind. The
 * numbers are a call tree for each view, parents first, four to a node: depth, frame, bytes (or
 * whatever the view's unit is) and samples.
 *
 * @typedef {{ name: string, colour: string }} Kind
 * @typedef {{ title: string, unit: "bytes" | "count" | "nanoseconds", sampled: boolean }} View
 * @typedef {{ subtitle: string, warnings: string[], kinds: Kind[], frames: [string, string, number][], views: View[] }} Head
 * @typedef {[Head, ...number[][]]} Data
 *
 * @typedef {{ label: string, frame: number, kind: number, bytes: number, samples: number, parent?: Box, children: Map<string, Box> }} Box
 * @typedef {{ box: Box, x: number, width: number, depth: number, found: boolean }} Placed
 */

const ROW = 18;
const NARROWEST = 0.4;
/** Browsers draw nothing on a taller canvas. */
const TALLEST = 32000;
const FOUND = "#ff7bdc";
const HINT = "Click a frame to zoom in. Escape zooms out. / searches.";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no #${id}`);
}

const [head, ...trees] = /** @type {Data} */ (JSON.parse(element("data", HTMLElement).textContent));
const canvas = element("graph", HTMLCanvasElement);
const views = element("view", HTMLSelectElement);
const search = element("search", HTMLInputElement);
const measure = element("measure", HTMLSelectElement);
const reverse = element("reverse", HTMLInputElement);
const lines = element("lines", HTMLInputElement);
const reset = element("reset", HTMLButtonElement);
const status = element("status", HTMLElement);

views.append(...head.views.map(({ title }) => new Option(title)));
views.hidden = head.views.length === 1;

const opening = new URLSearchParams(location.hash.slice(1));
views.selectedIndex = Math.max(0, head.views.findIndex(({ title }) => title === opening.get("view")));
search.value = opening.get("search") ?? "";
measure.value = opening.has("samples") ? "samples" : "bytes";
reverse.checked = opening.has("reverse");
lines.checked = !opening.has("nolines");

/**
 * A zoom chooses the stacks that start with some frames, and in reverse those that end with some.
 * `path` has the frames of the zoom in this direction. `within` has those of the other, which
 * still choose the stacks, so that Reverse shows what was zoomed into from its other end.
 */
let [path, within] = ["zoom", "within"].map((name) => opening.get(name)?.split(".").map(Number) ?? []);
/** @type {string[]} */
let keys = [];
/** Shares are of all stacks, whatever the zoom. */
let total = { bytes: 0, samples: 0 };
let root = buildTree();
let zoomed = boxOnPath();
let isMatch = matcher();
/** @type {Placed[]} */
let placed = [];

/**
 * Calls `visit` with the frames of each stack, outermost first.
 * @param {(frames: number[], bytes: number, samples: number) => void} visit
 */
function eachStack(visit) {
  /** @type {number[]} */
  const frames = [];
  const numbers = trees[views.selectedIndex];
  for (let at = 0; at < numbers.length; at += 4) {
    const [depth, frame, bytes, samples] = numbers.slice(at, at + 4);
    frames.length = depth;
    frames.push(frame);
    // Only the last frames have bytes of their own, and they call nothing.
    if (!(numbers[at + 4] > depth)) visit(frames, bytes, samples);
  }
}

/** @returns {Box} */
function buildTree() {
  const labels = head.frames.map(([name, place]) => (place && lines.checked ? `${name} (${place})` : name));
  keys = labels.map((label, frame) => `${label}\n${head.frames[frame][2]}`);
  total = { bytes: 0, samples: 0 };
  const label = within.length ? `all through ${labels[within[within.length - 1]]}` : "all";
  /** @type {Box} */
  const all = { label, frame: -1, kind: -1, bytes: 0, samples: 0, children: new Map() };
  eachStack((frames, bytes, samples) => {
    total.bytes += bytes;
    total.samples += samples;
    const ordered = reverse.checked ? frames.toReversed() : frames;
    if (!within.every((frame, depth) => depth < ordered.length && keys[frame] === keys[ordered[ordered.length - 1 - depth]])) return;
    let box = all;
    all.bytes += bytes;
    all.samples += samples;
    for (const frame of ordered) {
      let child = box.children.get(keys[frame]);
      if (!child) {
        const kind = head.frames[frame][2];
        child = { label: labels[frame], frame, kind, bytes: 0, samples: 0, parent: box, children: new Map() };
        box.children.set(keys[frame], child);
      }
      box = child;
      box.bytes += bytes;
      box.samples += samples;
    }
  });
  if (all.children.size > 0 || within.length === 0) return all;
  // The frames came from an old URL, or were merged while their lines were hidden.
  within = [];
  return buildTree();
}

/** The box at the end of `path`, or the last on it that there is. */
function boxOnPath() {
  let box = root;
  for (const frame of path) {
    const child = box.children.get(keys[frame]);
    if (!child) break;
    box = child;
  }
  return box;
}

/** @param {{ bytes: number, samples: number }} box */
function weight(box) {
  return measure.value === "bytes" ? box.bytes : box.samples;
}

/**
 * Names such as `Shop$Order` and `byte[]` mean something else as regular expressions, so a label
 * matches if it has the text in either sense.
 * @returns {(label: string) => boolean}
 */
function matcher() {
  const text = search.value.trim();
  const hasText = (/** @type {string} */ label) => text !== "" && label.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, "i");
    return text === "" ? hasText : (label) => hasText(label) || pattern.test(label);
  } catch {
    return hasText;
  }
}

/** @param {Box} box */
function matches(box) {
  return box !== root && isMatch(box.label);
}

/**
 * The weight of the stacks through `box` that have a matching frame at it or beyond.
 * @param {Box} box
 */
function matchedWeight(box) {
  let sum = 0;
  const pending = [box];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (matches(next)) sum += weight(next);
    else next.children.forEach((child) => pending.push(child));
  }
  return sum;
}

/**
 * The zoomed box and its callers take the whole width; children go from heaviest to lightest.
 * @param {number} width
 */
function layOut(width) {
  /** @type {Box[]} */
  const callers = [];
  for (let box = zoomed.parent; box; box = box.parent) callers.unshift(box);
  const all = [...callers, zoomed].map((box, depth) => ({ box, x: 0, width, depth, found: matches(box) }));
  const scale = width / weight(zoomed);
  for (let at = callers.length; at < all.length; at++) {
    let { x } = all[at];
    for (const box of [...all[at].box.children.values()].sort((a, b) => weight(b) - weight(a))) {
      const width = weight(box) * scale;
      if (!(width >= NARROWEST)) break;
      all.push({ box, x, width, depth: all[at].depth + 1, found: matches(box) });
      x += width;
    }
  }
  return all;
}

function draw() {
  const width = canvas.clientWidth;
  placed = layOut(width);
  const height = placed.reduce((most, { depth }) => Math.max(most, depth + 1), 0) * ROW;
  const density = Math.min(devicePixelRatio, TALLEST / height);
  canvas.style.height = `${height}px`;
  canvas.width = width * density;
  canvas.height = height * density;
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(density, density);
  pen.font = "12px ui-monospace, monospace";
  pen.textBaseline = "middle";
  const character = pen.measureText("0").width;
  for (const { box, x, width, depth, found } of placed) {
    pen.fillStyle = found ? FOUND : (head.kinds[box.kind]?.colour ?? "#dddddd");
    pen.fillRect(x, depth * ROW, Math.max(width - 1, width / 2), ROW - 1);
    pen.fillStyle = "black";
    pen.fillText(fitted(box.label, Math.floor((width - 8) / character)), x + 4, (depth + 0.5) * ROW);
  }
  reset.disabled = zoomed === root && within.length === 0;
  element("matched", HTMLOutputElement).value = search.value.trim() ? `${percent(matchedWeight(root))} matched` : "";
}

/**
 * Drops the package first, then the end.
 * @param {string} label
 * @param {number} room
 */
function fitted(label, room) {
  if (label.length <= room) return label;
  const short = label.replace(/^([a-z_][a-z\d_]*\.)+(?=[A-Z])/, "");
  if (short.length <= room) return short;
  return room < 3 ? "" : `${short.slice(0, room - 1)}…`;
}

/** @param {number} part */
function percent(part) {
  return `${((100 * part) / (weight(total) || 1)).toFixed(2)}%`;
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(2)} ${" KMGTPE"[power]}iB`;
}

/** @param {{ bytes: number, samples: number }} box */
function figures(box) {
  const { unit, sampled } = head.views[views.selectedIndex];
  const count = box.samples.toLocaleString("en");
  if (unit === "count") return count;
  const amount = unit === "bytes" ? size(box.bytes) : `${(box.bytes / 1e6).toFixed(2)} ms`;
  return sampled ? `${amount}, ${count} ${box.samples === 1 ? "sample" : "samples"}` : `${amount} in ${count}`;
}

/** @param {MouseEvent} event */
function boxAt({ offsetX, offsetY }) {
  const row = Math.floor(offsetY / ROW);
  return placed.find(({ x, width, depth }) => depth === row && x <= offsetX && offsetX < x + width)?.box;
}

/** @param {Box | undefined} box */
function describe(box) {
  if (!box) {
    status.textContent = root.samples ? HINT : "Nothing was recorded.";
    return;
  }
  const kind = box === root ? "" : ` · ${head.kinds[box.kind].name}`;
  status.textContent = `${box.label}${kind} · ${figures(box)} · ${percent(weight(box))}`;
}

/** @param {Box | undefined} box */
function zoom(box) {
  if (!box) return;
  zoomed = box;
  path = [];
  for (let above = box; above.parent; above = above.parent) path.unshift(above.frame);
  redraw();
}

function rebuild() {
  root = buildTree();
  showView();
  zoom(boxOnPath());
}

function zoomOut() {
  if (within.length === 0) return zoom(root);
  [path, within] = [[], []];
  rebuild();
}

/** Keeps what is shown in the URL: this page's, or that of the explorer around it. */
function redraw() {
  draw();
  const choices = {
    view: views.selectedIndex > 0 && views.value,
    search: search.value,
    samples: measure.value === "samples",
    reverse: reverse.checked,
    nolines: !lines.checked,
    zoom: path.join("."),
    within: within.join("."),
  };
  const state = `${new URLSearchParams(Object.entries(choices).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`;
  if (parent === window) history.replaceState(null, "", `#${state}`);
  else parent.postMessage(state, "*");
}

function showView() {
  const { title, sampled } = head.views[views.selectedIndex];
  element("title", HTMLElement).textContent = title;
  element("subtitle", HTMLElement).textContent = `${figures(total)} · ${head.subtitle}`;
  measure.hidden = !sampled;
  if (!sampled) measure.value = "bytes";
}

function showHeading() {
  for (const warning of head.warnings) {
    element("warnings", HTMLElement).appendChild(document.createElement("p")).textContent = warning;
  }
  for (const { name, colour } of head.kinds) {
    const swatch = document.createElement("i");
    swatch.style.background = colour;
    element("legend", HTMLElement).append(swatch, name);
  }
}

views.addEventListener("change", () => {
  [path, within] = [[], []];
  rebuild();
});
reverse.addEventListener("change", () => {
  [path, within] = [within, path];
  rebuild();
});
lines.addEventListener("change", rebuild);
search.addEventListener("input", () => {
  isMatch = matcher();
  redraw();
});
measure.addEventListener("change", redraw);
reset.addEventListener("click", zoomOut);
canvas.addEventListener("click", (event) => zoom(boxAt(event)));
canvas.addEventListener("mousemove", (event) => describe(boxAt(event)));
canvas.addEventListener("mouseleave", () => describe(undefined));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") zoomOut();
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("resize", draw);

showView();
showHeading();
describe(undefined);
draw();
