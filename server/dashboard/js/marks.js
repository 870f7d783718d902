// What a chart draws over its curves: events, the levels of opponents, the zero line and the reference champion.

import { colour } from "./theme.js";

export const FONT = "Inter, system-ui, sans-serif";
/** The margin beside the large chart, in which its levels are named. */
export const LABEL_WIDTH = 76;

/** @type {Record<string, string>} */
const EVENT_TONES = { alarm: "bad", growth: "good" };

/**
 * Growth comes first, so that it keeps its label among many other events.
 * @param {RunEvent[]} events
 */
export const byImportance = (events) => [...events].sort((a, b) => Number(b.kind === "growth") - Number(a.kind === "growth"));

/**
 * Draws with the marks' font and line, and then restores uPlot's. All coordinates are in the canvas's own pixels.
 * @param {uPlot} plot
 * @param {(context: CanvasRenderingContext2D, pixel: number) => void} draw `pixel` is the size of a CSS pixel.
 */
function withPen({ ctx: context }, draw) {
  const pixel = devicePixelRatio;
  context.save();
  Object.assign(context, { font: `${11 * pixel}px ${FONT}`, lineWidth: pixel, textAlign: "left", textBaseline: "middle" });
  draw(context, pixel);
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} tone
 * @param {"dashed" | "solid"} style
 * @param {number[]} ends
 */
function rule(context, tone, style, [x0, y0, x1, y1]) {
  context.strokeStyle = colour(tone);
  context.setLineDash(style === "dashed" ? [3 * devicePixelRatio, 4 * devicePixelRatio] : []);
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
}

/** @type {(plot: uPlot, scale: "x" | "y", value: number) => boolean} */
const isInView = ({ scales }, scale, value) => value >= scales[scale].min && value <= scales[scale].max;

/**
 * A label that would cover a more important one is left out.
 * @param {uPlot} plot
 * @param {RunEvent[]} events
 * @param {boolean} hasLabels
 */
export function drawEvents(plot, events, hasLabels) {
  const box = plot.bbox;
  const visible = byImportance(events.filter(({ seconds }) => isInView(plot, "x", seconds)));
  const marks = visible.map(({ kind, seconds }) => ({ kind, x: Math.round(plot.valToPos(seconds, "x", true)), tone: EVENT_TONES[kind] || "mark" }));
  withPen(plot, (context, pixel) => {
    for (const { kind, x, tone } of [...marks].reverse()) {
      context.lineWidth = (kind === "growth" ? 2 : 1) * pixel;
      rule(context, tone, kind === "growth" ? "solid" : "dashed", [x, box.top, x, box.top + box.height]);
    }
    /** @type {number[][]} */
    const taken = [];
    for (const { kind, x, tone } of hasLabels ? marks : []) {
      const width = context.measureText(kind).width;
      const left = Math.min(x - width / 2, box.left + box.width - width);
      const right = left + width + 6 * pixel;
      if (taken.some(([from, to]) => left < to && right > from)) continue;
      context.fillStyle = colour(tone);
      context.fillText(kind, left, box.top - 8 * pixel);
      taken.push([left, right]);
    }
  });
}

/**
 * A label that would cover the one below it moves up.
 * @param {uPlot} plot
 * @param {Level[]} levels
 */
export function drawLevels(plot, levels) {
  const right = plot.bbox.left + plot.bbox.width;
  const visible = levels.filter(({ value }) => isInView(plot, "y", value)).sort((a, b) => a.value - b.value);
  withPen(plot, (context, pixel) => {
    let labelY = Infinity;
    context.fillStyle = colour("muted");
    for (const { name, value } of visible) {
      const y = Math.round(plot.valToPos(value, "y", true));
      rule(context, "muted", "dashed", [plot.bbox.left, y, right, y]);
      labelY = Math.min(y, labelY - 11 * pixel);
      context.fillText(name, right + 6 * pixel, labelY, (LABEL_WIDTH - 6) * pixel);
    }
  });
}

/** @param {uPlot} plot */
export function drawZeroLine(plot) {
  const { left, width } = plot.bbox;
  const y = Math.round(plot.valToPos(0, "y", true));
  withPen(plot, (context) => rule(context, "muted", "solid", [left, y, left + width, y]));
}

/**
 * A ring around the champion from which the gain is measured.
 * @param {uPlot} plot
 * @param {Reference} reference
 */
export function drawReference(plot, { seconds, value }) {
  withPen(plot, (context, pixel) => {
    Object.assign(context, { strokeStyle: colour("text"), lineWidth: 1.5 * pixel });
    context.setLineDash([]);
    context.beginPath();
    context.arc(plot.valToPos(seconds, "x", true), plot.valToPos(value, "y", true), 6 * pixel, 0, 2 * Math.PI);
    context.stroke();
  });
}

/**
 * A band needs two points, so a lone one gets a bar.
 * @param {uPlot} plot Its last two series are the ends of the interval.
 */
export function drawLoneInterval(plot) {
  if (plot.data[0].length !== 1) return;
  const x = plot.valToPos(plot.data[0][0] || 0, "x", true);
  const [top, bottom] = plot.data.slice(-2).map(([end]) => plot.valToPos(end || 0, "y", true));
  withPen(plot, (context, pixel) => {
    context.fillStyle = colour("band");
    context.fillRect(x - 7 * pixel, top, 14 * pixel, bottom - top);
  });
}
