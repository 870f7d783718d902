// A chart of some of the run's curves over its clock, with its events marked.

import { el, fill } from "./dom.js";
import { NONE, duration } from "./format.js";
import { colour } from "./theme.js";

/**
 * @typedef {object} Design
 * @property {string} title
 * @property {(curves: Curves) => Record<string, string>} lines Labels, by the name of the curve.
 * @property {(value: number) => string} format
 * @property {string} [whenEmpty]
 * @property {boolean} [isOptional] Whether it is left out while it has no curve, because some games never give it one.
 * @property {"zero" | "share"} [range] From 0, or from 0 to 1. Otherwise it fits the data.
 * @property {string[]} [band] The curves above and below the first line. A chart that has them is the large one.
 *
 * @typedef {object} Scene
 * @property {Curves} curves
 * @property {RunEvent[]} marks
 * @property {number} end The run's clock.
 * @property {{ name: string, value: number }[]} levels
 */

const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].concat(
  [1, 2, 7, 14, 30, 90, 180, 365, 1825].map((days) => 86400 * days),
);
/** The margin beside the large chart, in which its levels are named. */
const LABEL_WIDTH = 76;
const FONT = "Inter, system-ui, sans-serif";
/** @param {number} index */
const seriesColour = (index) => `series-${index % 6}`;

/**
 * A dashed line, in the canvas's own pixels.
 * @param {CanvasRenderingContext2D} context
 * @param {string} tone
 * @param {number[]} ends
 */
function rule(context, tone, [x0, y0, x1, y1]) {
  context.strokeStyle = context.fillStyle = colour(tone);
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
}

/**
 * Only the large chart has room for labels. An event's that would cover another is left out, and a level's moves up.
 * @param {uPlot} plot
 * @param {Scene} scene
 * @param {boolean} isLarge
 */
function drawMarks(plot, { marks, levels }, isLarge) {
  const { ctx: context, bbox: box } = plot;
  const pixel = devicePixelRatio;
  context.save();
  Object.assign(context, { font: `${11 * pixel}px ${FONT}`, lineWidth: pixel, textAlign: "left", textBaseline: "bottom" });
  context.setLineDash([3 * pixel, 4 * pixel]);
  let free = -Infinity;
  for (const { seconds, kind } of marks) {
    const x = Math.round(plot.valToPos(seconds, "x", true));
    rule(context, kind === "alarm" ? "bad" : "mark", [x, box.top, x, box.top + box.height]);
    const width = context.measureText(kind).width;
    const left = Math.min(x - width / 2, box.left + box.width - width);
    if (!isLarge || left < free) continue;
    context.fillText(kind, left, box.top - 2 * pixel);
    free = left + width + 6 * pixel;
  }
  free = Infinity;
  context.textBaseline = "middle";
  const right = box.left + box.width;
  for (const { name, value } of isLarge ? [...levels].sort((a, b) => a.value - b.value) : []) {
    const y = Math.round(plot.valToPos(value, "y", true));
    rule(context, "muted", [box.left, y, right, y]);
    free = Math.min(y, free - 11 * pixel);
    context.fillText(name, right + 6 * pixel, free, (LABEL_WIDTH - 6) * pixel);
  }
  context.restore();
}

/**
 * A band needs two points, so a lone one gets a bar.
 * @param {uPlot} plot Its last two series are the ends of the interval.
 */
function drawLoneInterval(plot) {
  if (plot.data[0].length !== 1) return;
  const [top, bottom] = plot.data.slice(-2).map(([end]) => plot.valToPos(end || 0, "y", true));
  const width = 14 * devicePixelRatio;
  plot.ctx.save();
  plot.ctx.fillStyle = colour("band");
  plot.ctx.fillRect(plot.valToPos(plot.data[0][0] || 0, "x", true) - width / 2, top, width, bottom - top);
  plot.ctx.restore();
}

/** @param {Design} design */
export function chart({ title, lines, format, whenEmpty = "Nothing to show yet.", isOptional = false, range, band = [] }) {
  const isLarge = band.length > 0;
  const [legend, canvas] = [el("div", { class: "legend" }), el("div", { class: "plot", role: "img", "aria-label": `${title}, over time` })];
  const [empty, tip] = [el("p", { class: "empty" }, whenEmpty), el("p", { class: "tip" })];
  const root = el("figure", { class: `card chart${isLarge ? " large" : ""}` }, el("figcaption", {}, el("h2", {}, title), legend), canvas, empty, tip);
  root.hidden = isOptional;
  const height = isLarge ? 300 : 150;
  /** @type {Scene} */
  let scene = { curves: {}, marks: [], end: 1, levels: [] };
  /** @type {uPlot | null} */
  let plot = null;
  /** @type {string[][]} */
  let shown = [];

  /** The values under the pointer, or else the latest. */
  function showLegend() {
    if (!plot) return;
    const { data, cursor } = plot;
    const index = cursor.left >= 0 ? cursor.idx : null;
    const entries = shown.map(([name, label], line) => {
      const value = index === null ? scene.curves[name].values.slice(-1)[0] : data[line + 1][index];
      return el("span", { class: seriesColour(line) }, label && `${label} `, el("b", {}, typeof value === "number" ? format(value) : NONE));
    });
    fill(legend, ...entries);
    const near = scene.marks.filter((mark) => plot && Math.abs(plot.valToPos(mark.seconds, "x") - cursor.left) < 5);
    fill(tip, index !== null && [duration(data[0][index] || 0), ...near.slice(-3).map((mark) => mark.text)].join(" · "));
  }

  /** @type {(plot: uPlot, low: number, high: number) => number[]} */
  function verticalRange(_plot, low, high) {
    if (range === "share") return [0, 1];
    const levels = isLarge ? scene.levels.map((level) => level.value) : [];
    const [least, most] = [Math.min(low, ...levels), Math.max(high, ...levels)];
    const margin = (most - least || Math.abs(most) || 1) * 0.08;
    return [range === "zero" ? 0 : least >= 0 ? Math.max(0, least - margin) : least - margin, most + margin];
  }

  function options() {
    const axis = { stroke: () => colour("muted"), font: `11px ${FONT}`, ticks: { show: false }, gap: 4 };
    /** @type {(format: (value: number) => string) => (plot: uPlot, ticks: number[]) => string[]} */
    const labels = (format) => (_plot, ticks) => ticks.map(format);
    /** @type {(plot: uPlot, series: number) => boolean} */
    const isSparse = (plot, series) => plot.data[series].filter((value) => typeof value === "number").length < (isLarge ? 60 : 3);
    const curves = shown.map((_line, index) => {
      const stroke = () => colour(seriesColour(index));
      return { stroke, width: isLarge ? 2.5 : 1.5, spanGaps: true, points: { show: isSparse, size: 5, fill: stroke } };
    });
    return {
      width: canvas.clientWidth,
      height,
      padding: isLarge ? [18, LABEL_WIDTH, 0, 0] : [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: { x: { time: false, range: () => [0, scene.end] }, y: { range: verticalRange } },
      axes: [
        { ...axis, size: 26, gap: 7, space: isLarge ? 80 : 50, incrs: TICKS, values: labels(duration), grid: { show: false } },
        { ...axis, size: 48, space: 26, values: labels(format), grid: { show: !isLarge, stroke: () => colour("line"), width: 1 } },
      ],
      series: [{}, ...curves, ...band.map(() => ({ stroke: "transparent", points: { show: false } }))],
      bands: isLarge ? [{ series: [shown.length + 1, shown.length + 2], fill: () => colour("band") }] : [],
      hooks: { draw: [(/** @type {uPlot} */ drawn) => drawMarks(drawn, scene, isLarge), ...(isLarge ? [drawLoneInterval] : [])], setCursor: [showLegend] },
    };
  }

  new ResizeObserver(() => plot && canvas.clientWidth && plot.setSize({ width: canvas.clientWidth, height })).observe(canvas);
  addEventListener("theme", () => plot && plot.redraw());

  /** @param {Scene} next */
  function show(next) {
    scene = next;
    const present = Object.entries(lines(scene.curves)).filter(([name]) => name in scene.curves);
    if (plot && String(present) !== String(shown)) {
      plot.destroy();
      plot = null;
    }
    shown = present;
    root.hidden = isOptional && !shown.length;
    [empty.hidden, canvas.hidden] = [shown.length > 0, shown.length === 0];
    if (!shown.length) return fill(legend);
    const names = shown.map(([name]) => name).concat(band);
    const data = uPlot.join(names.map((name) => [scene.curves[name].seconds, scene.curves[name].values]));
    if (plot) plot.setData(data);
    else plot = new uPlot(options(), data, canvas);
    showLegend();
  }

  return { root, show };
}
