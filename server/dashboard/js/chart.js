// A chart of some of the run's curves over its clock.

import { LINEAR_STEPS, logTicks, rangeAround, settledValues, valuesFrom } from "./axes.js";
import { el, fill } from "./dom.js";
import { NONE, duration } from "./format.js";
import { FONT, LABEL_WIDTH, byImportance, drawEvents, drawLevels, drawLoneInterval, drawReference, drawZeroLine } from "./marks.js";
import { colour } from "./theme.js";

/**
 * @typedef {object} Design
 * @property {string} title
 * @property {(curves: Curves) => Record<string, string>} lines Labels, by the name of the curve.
 * @property {(value: number) => string} format
 * @property {string} [whenEmpty]
 * @property {boolean} [isOptional] Whether it is left out while it has no curve, because some games never give it one.
 * @property {"zero" | "share" | "signed" | "settled"} [range] From 0; from 0 to 1; with a line at 0; or fitted to what
 *   follows the steep start. Otherwise it fits the data.
 * @property {string[]} [band] The curves above and below the first line.
 * @property {boolean} [hasLogTime]
 * @property {boolean} [isLarge] The large chart names its events, and shows the levels and the reference champion.
 *
 * @typedef {object} Scene
 * @property {Curves} curves
 * @property {RunEvent[]} events
 * @property {number} end Of a linear time axis.
 * @property {number[]} logRange Of a logarithmic time axis.
 * @property {Level[]} levels
 * @property {Reference | null} reference
 */

/** @param {number} index */
const seriesColour = (index) => `series-${index % 6}`;

/**
 * @param {Design} design
 * @param {Scene} scene
 * @param {Curve[]} lines
 */
function verticalRange({ range, band = [], hasLogTime }, { curves, logRange, reference }, lines) {
  if (range === "share") return [0, 1];
  const start = hasLogTime ? logRange[0] : 0;
  const values = lines.flatMap((line) => (range === "settled" ? settledValues(line) : valuesFrom(line, start)));
  // The band of the early champions is wide, and may leave the chart.
  const bandEnds = band.flatMap((name) => valuesFrom(curves[name], reference ? reference.seconds : start));
  const zero = range === "zero" || range === "signed" ? [0] : [];
  return rangeAround([...values, ...bandEnds, ...zero]);
}

/** @param {Design} design */
export function chart(design) {
  const { title, lines, format, whenEmpty = "Nothing to show yet.", isOptional = false, range, band = [], hasLogTime = false, isLarge = false } = design;
  const legend = el("div", { class: "legend" });
  const canvas = el("div", { class: "plot", role: "img", "aria-label": `${title}, over time` });
  const empty = el("p", { class: "empty" }, whenEmpty);
  const tip = el("p", { class: "tip" });
  const root = el("figure", { class: `card chart${isLarge ? " large" : ""}` }, el("figcaption", {}, el("h2", {}, title), legend), canvas, empty, tip);
  root.hidden = isOptional;
  /** @type {Scene} */
  let scene;
  /** @type {uPlot | null} */
  let plot = null;
  /** @type {string[][]} */
  let shown = [];

  const size = () => ({ width: canvas.clientWidth, height: canvas.clientHeight });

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
    const near = scene.events.filter((event) => plot && Math.abs(plot.valToPos(event.seconds, "x") - cursor.left) < 5);
    const texts = byImportance(near).slice(0, 3).map((event) => event.text);
    fill(tip, index !== null && [duration(data[0][index] || 0), ...texts].join(" · "));
  }

  /** @param {uPlot} drawn */
  function drawMarks(drawn) {
    drawEvents(drawn, scene.events, isLarge);
    if (band.length) drawLoneInterval(drawn);
    if (range === "signed") drawZeroLine(drawn);
    if (isLarge) drawLevels(drawn, scene.levels);
    if (isLarge && scene.reference) drawReference(drawn, scene.reference);
  }

  function options() {
    const axis = { stroke: () => colour("muted"), font: `11px ${FONT}`, ticks: { show: false }, gap: 4 };
    /** @type {(format: (value: number) => string) => (plot: uPlot, ticks: number[]) => string[]} */
    const labels = (format) => (_plot, ticks) => ticks.map(format);
    /** @type {(plot: uPlot, series: number) => boolean} */
    const isSparse = (plot, series) => plot.data[series].filter((value) => typeof value === "number").length < (band.length ? 60 : 3);
    const curves = shown.map((_line, index) => {
      const stroke = () => colour(seriesColour(index));
      return { stroke, width: isLarge ? 2.5 : 1.5, spanGaps: true, points: { show: isSparse, size: isLarge ? 5 : 4, fill: stroke } };
    });
    const margins = 48 + (isLarge ? LABEL_WIDTH : 14);
    const logAxis = { splits: () => logTicks(scene.logRange, canvas.clientWidth - margins), filter: (/** @type {uPlot} */ _plot, /** @type {number[]} */ ticks) => ticks };
    const timeScale = hasLogTime ? { distr: 3, range: () => scene.logRange } : { range: () => [0, scene.end] };
    const valueScale = { range: () => verticalRange(design, scene, shown.map(([name]) => scene.curves[name])) };
    return {
      ...size(),
      padding: isLarge ? [18, LABEL_WIDTH, 0, 0] : [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: { x: { time: false, ...timeScale }, y: valueScale },
      axes: [
        { ...axis, ...(hasLogTime ? logAxis : { space: 50, incrs: LINEAR_STEPS }), size: 26, gap: 7, values: labels(duration), grid: { show: false } },
        { ...axis, size: 48, space: 26, values: labels(format), grid: { show: !isLarge, stroke: () => colour("line"), width: 1 } },
      ],
      series: [{}, ...curves, ...band.map(() => ({ stroke: "transparent", points: { show: false } }))],
      bands: band.length ? [{ series: [shown.length + 1, shown.length + 2], fill: () => colour("band") }] : [],
      hooks: { draw: [drawMarks], setCursor: [showLegend] },
    };
  }

  new ResizeObserver(() => plot && canvas.clientWidth && plot.setSize(size())).observe(canvas);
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
