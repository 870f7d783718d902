// Each seat's expected return along a game.

import { svg } from "./dom.js";
import { tinted } from "./seats.js";

const WIDTH = 400;
const HEIGHT = 90;

/**
 * About one point for each unit of width, and always the last.
 * @param {number[][]} points
 */
function thinned(points) {
  const stride = Math.ceil(points.length / WIDTH);
  return points.filter((_point, index) => index % stride === 0 || index === points.length - 1);
}

/**
 * The returns at the bottom and at the top.
 * @type {(look: Look, curves: number[][][]) => number[]}
 */
function rangeOf(look, curves) {
  if (look.return_bounds) return look.return_bounds;
  const returns = curves.flat().map(([, value]) => value);
  const low = Math.min(0, ...returns);
  const high = Math.max(0, ...returns);
  return [low, high + (0.05 * (high - low) || 1)];
}

/**
 * In a zero-sum game the first seat's colour fills the graph from below, as far as its chances reach. In any other, each
 * seat has a line.
 * @param {Look} look
 * @param {(share: number) => void} onClick It is told how far along the game the click was.
 */
export function graphWidget(look, onClick) {
  const root = svg("svg", { class: "graph", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": "Expected returns, move by move" });
  root.addEventListener("click", (event) => {
    const box = root.getBoundingClientRect();
    onClick((event.clientX - box.left) / box.width);
  });

  /**
   * @param {import("./timeline.js").Timeline} timeline
   * @param {number} at
   */
  function show(timeline, at) {
    const curves = look.seats.slice(0, look.is_zero_sum ? 1 : undefined).map((_seat, seat) => thinned(timeline.curve(seat)));
    const [low, high] = rangeOf(look, curves);
    const x = (/** @type {number} */ index) => (WIDTH * index) / Math.max(1, timeline.length);
    const y = (/** @type {number} */ value) => (HEIGHT * (high - value)) / (high - low);
    const lines = curves.map((curve) => curve.map(([index, value]) => [x(index), y(value)]));
    const [first] = lines;
    /** @type {(edge: number, seat: number) => Element} */
    const area = (edge, seat) => tinted(look, seat, svg("polygon", { points: [[first[0][0], edge], ...first, [first[first.length - 1][0], edge]].join(" ") }));
    const areas = look.is_zero_sum && first.length ? [HEIGHT, 0].map(area) : [];
    // A grey casing keeps a black or a white line visible in either theme.
    const strokes = (look.is_zero_sum ? [] : lines).flatMap((points, seat) => ["casing", "seat"].map((kind) => tinted(look, seat, svg("polyline", { class: kind, points: points.join(" ") }))));
    const zero = svg("line", { class: "middle", x1: 0, x2: WIDTH, y1: y(0), y2: y(0) });
    root.replaceChildren(...areas, zero, ...strokes, svg("line", { class: "cursor", x1: x(at), x2: x(at), y1: 0, y2: HEIGHT }));
  }

  root.classList.toggle("lines", !look.is_zero_sum);
  return { root, show };
}
