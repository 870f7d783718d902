// The overview's small charts, by section.

import { amount, compact, decimals, percent } from "./format.js";
import { isSolo } from "./seats.js";

/** @typedef {import("./chart.js").Design & { suits?: (look: Look) => boolean }} Design A chart that may not suit every game. */

/** @type {(head: string) => Design} */
const loss = (head) => ({
  title: `${head} loss`,
  lines: () => ({ [`training/${head.toLowerCase()}`]: "training", [`validation/${head.toLowerCase()}`]: "validation" }),
  // A value loss on scores is often far below 0.01, and its zeros would not fit beside the chart.
  format: (value) => (value > 0 && value < 0.001 ? value.toExponential(1) : compact(value)),
  range: "settled",
});

/** @param {Curves} curves */
const devices = (curves) =>
  Object.fromEntries(Object.keys(curves).filter((name) => name.startsWith("busy/")).slice(0, 12).map((name) => [name, name.slice(5)]));

/** @type {Record<string, Design[]>} */
export const SECTIONS = {
  Learning: [
    { title: "Exam mistakes", lines: () => ({ "exam/mistakes": "" }), format: percent, range: "zero", whenEmpty: "No champion has sat the exam yet.", suits: (look) => look.has_solver },
    loss("Policy"),
    loss("Value"),
    { ...loss("Ownership"), suits: (look) => look.has_pieces },
  ],
  "The latest games": [
    { title: "Length in moves", lines: () => ({ "games/length": "" }), format: compact, range: "zero" },
    { title: "Results", lines: () => ({ "games/first_player_wins": "first player wins", "games/draws": "draws" }), format: percent, range: "share", suits: (look) => !isSolo(look) },
    { title: "Mean return", lines: () => ({ "games/mean_return": "" }), format: amount, isOptional: true },
    { title: "Different openings", lines: () => ({ "games/opening_variety": "" }), format: percent, range: "share", suits: (look) => !isSolo(look) && !look.has_chance },
    { title: "Adjudication", lines: () => ({ "games/adjudicated": "ended early", "games/false_resignations": "false resignations", "games/false_draws": "false draws" }), format: percent, range: "share", isOptional: true },
    { title: "Entropy of the search", lines: () => ({ "games/search_entropy": "" }), format: decimals, range: "zero" },
  ],
  Speed: [
    { title: "Work a second", lines: () => ({ "speed/evaluations": "evaluations", "speed/samples": "samples" }), format: compact, range: "zero" },
    { title: "Busy share of each device", lines: devices, format: percent, range: "share" },
    { title: "Reuse", lines: () => ({ "replay/reuse": "" }), format: decimals, range: "zero" },
    { title: "Batch fill", lines: () => ({ "batch/fill": "" }), format: percent, range: "share" },
    {
      title: "Queue wait in ms",
      lines: () => ({ "batch/queue_wait_ms": "" }),
      format: compact,
      range: "zero",
      whenEmpty: "No position has been sent to a server. Workers that run the network themselves never queue.",
    },
  ],
};
