// Draws the GC charts. They share one stretch of time, which a drag narrows.

/**
 * What src/gc/charts.rs writes. A point is a time in seconds and a value. `epoch_s` is the Unix
 * time of second 0, and `zone_s` is how far the log's clock is ahead of UTC.
 *
 * @typedef {[at: number, value: number]} Point
 * @typedef {{ name: string, shape: "dots" | "line" | "thin_line", points: Point[], thinned: boolean }} Series
 * @typedef {{ at_s: number, span_s: [number, number], before: number, after: number }} Shift
 * @typedef {{ id: string, unit: "ms" | "bytes", ceiling: number | null, series: Series[], shifts: Shift[] }} Chart
 * @typedef {{ numbered: boolean, epoch_s: number | null, zone_s: number | null, span_s: [number, number], charts: Chart[] }} Data
 */

const COLOURS = ["#2e7ed6", "#d6982e", "#12a382", "#b35fc4", "#d6577c", "#8a94a6"];
const THIN_COLOUR = "#8a94a6";
const GRID_COLOUR = "#8884";
const SHIFT_COLOUR = "#e8590c";
const DAY_S = 86_400;
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY_S];
/** A shorter log is read by its seconds, as its lines are searched for. */
const MIN_DATED_S = 600;
const MIN_ZOOM_S = 0.01;
const MIN_DRAG_PX = 5;
const TICK_PX = 110;
const NEAR_PX = 12;
/** A dot on an edge of the plot is still drawn whole. */
const INSET_PX = 3;
/** More dots than this are drawn small and pale, so that their density shows. */
const MAX_BOLD_DOTS = 2000;
const HINT = "Drag across a chart to zoom in. Escape zooms out.";

/** @type {Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const isDated = !data.numbered && data.epoch_s !== null && data.span_s[1] - data.span_s[0] >= MIN_DATED_S;
/** Adding this to a time gives one whose UTC date is what the log's clock showed. */
const localEpoch = (data.epoch_s ?? 0) + (data.zone_s ?? 0);
let [from, to] = openingSpan();

/** @returns {[number, number]} */
function openingSpan() {
  const query = new URLSearchParams(location.hash.slice(1));
  const [start, end] = [parseFloat(query.get("from") ?? ""), parseFloat(query.get("to") ?? "")];
  return Number.isFinite(end - start) && start < end ? [start, end] : data.span_s;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * The least of 1, 2, 5, 10, 20… that is no less than `rough`.
 * @param {number} rough
 */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1e-3)));
  return [1, 2, 5].map((times) => times * power).find((step) => step >= rough) ?? 10 * power;
}

/** @param {number} at */
function localDate(at) {
  return new Date(Math.round(1000 * (localEpoch + at))).toJSON()?.slice(0, 19).replace("T", " ") ?? "";
}

function zoneName() {
  const minutes = Math.abs(data.zone_s ?? 0) / 60;
  const padded = (/** @type {number} */ number) => `${Math.floor(number)}`.padStart(2, "0");
  return data.zone_s ? `UTC${data.zone_s < 0 ? "−" : "+"}${padded(minutes / 60)}:${padded(minutes % 60)}` : "UTC";
}

/** @param {number} at */
function moment(at) {
  if (data.numbered) return `pause ${at.toFixed(0)}`;
  return data.epoch_s === null ? `${at.toFixed(3)} s` : `${at.toFixed(3)} s (${localDate(at)} ${zoneName()})`;
}

/**
 * Dated ticks lie on round times of the log's clock, and the first of each day has the date.
 * @param {number} room how many fit
 * @returns {[at: number, label: string][]}
 */
function timeTicks(room) {
  const rough = Math.max((to - from) / room, data.numbered ? 1 : 0);
  const step = isDated ? (CLOCK_STEPS_S.find((step) => step >= rough) ?? DAY_S * roundStep(rough / DAY_S)) : roundStep(rough);
  const origin = isDated ? localEpoch : 0;
  const first = Math.ceil((origin + from) / step) * step - origin;
  const times = Array.from({ length: room + 1 }, (_, tick) => first + tick * step).filter((at) => at <= to);
  return times.map((at, tick) => {
    if (data.numbered) return [at, moment(at)];
    if (!isDated) return [at, `${at.toFixed(Math.max(0, -Math.floor(Math.log10(step))))} s`];
    const [day, time] = localDate(at).split(" ");
    const isNewDay = tick === 0 || !localDate(times[tick - 1]).startsWith(day);
    return [at, `${time?.slice(0, step < 60 ? 8 : 5)}\n${isNewDay ? day : ""}`];
  });
}

/**
 * The points in the zoom. A line also has its neighbour on each side, so that it reaches the edges.
 * @param {Series} series
 */
function shownPoints({ shape, points }) {
  const beyond = shape === "dots" ? 0 : 1;
  const start = points.findLastIndex(([at]) => at < from) + 1;
  const end = points.findLastIndex(([at]) => at <= to) + 1;
  return points.slice(Math.max(0, start - beyond), end + beyond);
}

/**
 * The axis of values. The whole log has a ceiling, so that a few long pauses do not flatten the
 * others; a zoom shows every value in it.
 * @param {Chart} chart
 * @param {Point[][]} shown
 */
function valueAxis({ unit, ceiling }, shown) {
  const highest = shown.flat().reduce((most, [, value]) => Math.max(most, value), 0);
  const [size, symbol] = unit === "ms" ? [1, "ms"] : highest > 2e9 ? [2 ** 30, "GiB"] : [2 ** 20, "MiB"];
  const wanted = isZoomed() ? highest : Math.min(highest, ceiling ?? Infinity);
  const step = size * roundStep(wanted / size / 4);
  const lines = Math.max(1, Math.ceil(wanted / step));
  const label = (/** @type {number} */ value) => `${Number((value / size).toFixed(3))} ${symbol}`;
  return { top: lines * step, isCut: highest > lines * step, ticks: Array.from({ length: lines + 1 }, (_, line) => line * step), label };
}

/**
 * @param {Series} series
 * @param {number} place
 */
function colourOf({ shape }, place) {
  return shape === "thin_line" ? THIN_COLOUR : COLOURS[place % COLOURS.length];
}

/**
 * @param {string} className
 * @param {string} text
 * @param {Partial<CSSStyleDeclaration>} position
 */
function tickLabel(className, text, position) {
  const label = element("span", className, text);
  Object.assign(label.style, position);
  return label;
}

class Plot {
  canvas = element("canvas", "");
  labels = element("div", "");
  selection = element("div", "selection");
  remark = element("span", "faint");
  status = element("output", "faint", HINT);
  reset = element("button", "", "Reset zoom");
  /** @type {Point[][]} */
  shown = [];
  width = 0;
  height = 0;

  /** @param {Chart} chart */
  constructor(chart) {
    this.chart = chart;
    this.axis = valueAxis(chart, []);
    const entries = chart.series.map((series, place) => {
      const swatch = element("i", "", "● ");
      swatch.style.color = colourOf(series, place);
      return element("span", "", swatch, series.name);
    });
    Object.assign(this.canvas, { role: "img", ariaLabel: chart.unit === "ms" ? "Pauses over time" : "Heap over time" });
    const plot = element("div", "plot", this.canvas, this.labels, this.selection);
    document.getElementById(chart.id)?.replaceChildren(element("p", "legend", ...entries, this.remark), plot, element("p", "status", this.status, this.reset));
    this.reset.addEventListener("click", () => zoom(data.span_s));
    this.listenToPointer();
  }

  /** @param {number} at */
  x(at) {
    return INSET_PX + ((this.width - 2 * INSET_PX) * (at - from)) / (to - from || 1);
  }

  /** @param {number} value */
  y(value) {
    return INSET_PX + (this.height - 2 * INSET_PX) * (1 - Math.min(1, value / this.axis.top));
  }

  /** @param {number} x */
  timeAt(x) {
    return from + (to - from) * Math.min(1, Math.max(0, (x - INSET_PX) / (this.width - 2 * INSET_PX)));
  }

  draw() {
    const { canvas, chart } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.shown = chart.series.map(shownPoints);
    this.axis = valueAxis(chart, this.shown);
    this.drawAxes(pen);
    // A thin line is the background of the others.
    const isThin = (/** @type {Series} */ series) => Number(series.shape === "thin_line");
    for (const [place, series] of [...chart.series.entries()].sort((one, other) => isThin(other[1]) - isThin(one[1]))) {
      const [points, colour] = [this.shown[place], colourOf(series, place)];
      if (series.shape === "dots") this.drawDots(pen, points, colour);
      else this.drawLine(pen, points, colour, series.shape === "line" ? 2 : 0.6);
    }
    for (const { at_s: at, span_s: span, before, after } of chart.shifts) {
      this.drawLine(pen, [[at, 0], [at, this.axis.top]], SHIFT_COLOUR, 1, [4, 4]);
      this.drawLine(pen, [[span[0], before], [at, before], [at, after], [span[1], after]], SHIFT_COLOUR, 2);
    }
    const remarks = [
      isDated && `Times are in ${zoneName()}.`,
      this.axis.isCut && "Longer pauses are drawn at the top edge.",
      chart.series.some(({ thinned }) => thinned) && "The log is long, so this is an even sample, with the highest values added.",
    ];
    this.remark.textContent = remarks.filter(Boolean).join(" ");
    this.reset.disabled = !isZoomed();
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawAxes(pen) {
    const { ticks, label } = this.axis;
    ticks.forEach((value) => this.drawLine(pen, [[from, value], [to, value]], GRID_COLOUR, 1));
    this.labels.replaceChildren(
      ...ticks.map((value) => tickLabel("value-tick", label(value), { top: `${this.y(value)}px` })),
      ...timeTicks(Math.max(2, Math.floor(this.width / TICK_PX))).map(([at, text]) => tickLabel("time-tick", text, { left: `${this.x(at)}px` })),
    );
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Point[]} points
   * @param {string} colour
   */
  drawDots(pen, points, colour) {
    const [radius, opacity] = points.length > MAX_BOLD_DOTS ? [1.2, 0.35] : [2.4, 0.65];
    Object.assign(pen, { fillStyle: colour, globalAlpha: opacity });
    for (const [at, value] of points) {
      pen.beginPath();
      pen.arc(this.x(at), this.y(value), radius, 0, 2 * Math.PI);
      pen.fill();
    }
    pen.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Point[]} points
   * @param {string} colour
   * @param {number} lineWidth
   * @param {number[]} dashes
   */
  drawLine(pen, points, colour, lineWidth, dashes = []) {
    Object.assign(pen, { strokeStyle: colour, lineWidth, lineJoin: "bevel" });
    pen.setLineDash(dashes);
    pen.beginPath();
    points.forEach(([at, value]) => pen.lineTo(this.x(at), this.y(value)));
    pen.stroke();
  }

  /** @param {PointerEvent} event */
  describeNearest({ offsetX, offsetY }) {
    let [least, text] = [NEAR_PX, HINT];
    this.shown.forEach((points, place) => {
      for (const [at, value] of points) {
        const distance = Math.hypot(this.x(at) - offsetX, this.y(value) - offsetY);
        if (distance < least) [least, text] = [distance, `${this.chart.series[place].name}, ${this.axis.label(value)} at ${moment(at)}`];
      }
    });
    this.status.value = text;
  }

  listenToPointer() {
    const { canvas, selection } = this;
    /** @type {number | null} */
    let dragStart = null;
    const clamped = (/** @type {number} */ x) => Math.min(this.width, Math.max(0, x));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (dragStart === null) return this.describeNearest(event);
      const x = clamped(event.offsetX);
      Object.assign(selection.style, { left: `${Math.min(dragStart, x)}px`, width: `${Math.abs(x - dragStart)}px` });
    });
    canvas.addEventListener("pointerup", ({ offsetX }) => {
      if (dragStart === null || Math.abs(offsetX - dragStart) < MIN_DRAG_PX) return;
      const [start, end] = [this.timeAt(Math.min(dragStart, offsetX)), this.timeAt(Math.max(dragStart, offsetX))];
      if (end - start >= MIN_ZOOM_S) zoom([start, end]);
    });
    canvas.addEventListener("lostpointercapture", () => {
      dragStart = null;
      selection.style.width = "0";
    });
    canvas.addEventListener("pointerleave", () => (this.status.value = HINT));
  }
}

function isZoomed() {
  return from !== data.span_s[0] || to !== data.span_s[1];
}

function drawAll() {
  plots.forEach((plot) => plot.draw());
}

/**
 * Keeps the zoom in the URL: this page's, or that of the explorer around it.
 * @param {[number, number]} span
 */
function zoom(span) {
  [from, to] = span;
  drawAll();
  const state = isZoomed() ? `from=${from.toFixed(3)}&to=${to.toFixed(3)}` : "";
  if (parent === window) history.replaceState(null, "", `#${state}`);
  else parent.postMessage(state, "*");
}

const plots = data.charts.map((chart) => new Plot(chart));
document.addEventListener("keydown", ({ key }) => key === "Escape" && zoom(data.span_s));
addEventListener("resize", drawAll);
drawAll();
