// One game on a board, with its evaluation graph, its moves, and the means to step through them.

import { boardWidget } from "./board.js";
import { outcomeBadge } from "./dice.js";
import { button, el, fill, note } from "./dom.js";
import { percent, signed } from "./format.js";
import { graphWidget } from "./graph.js";
import { movesWidget } from "./moves.js";
import { isGoOrChess, isSolo, piece, resultName, returnText, returnsText } from "./seats.js";
import { RECENT } from "./timeline.js";

/**
 * @typedef {import("./timeline.js").Timeline} Timeline
 *
 * @typedef {object} Scene
 * @property {Timeline} timeline
 * @property {number} at How many of its moves have been made on the board.
 * @property {boolean} [hidePolicy]
 * @property {boolean} [markMistakes]
 * @property {Move[] | null} [legal]
 * @property {number} [viewer]
 */

/** @type {(look: Look, timeline: Timeline, at: number) => string} */
function describe(look, { boards, moves, length, adjudication }, at) {
  const { result, returns, is_chance: isChance, to_move: mover } = boards[at];
  if (result !== null && returns) return isSolo(look) ? "Game over." : `${resultName(look, returns)}.`;
  if (at === length && adjudication !== undefined) return adjudication ? `${look.seats[adjudication > 0 ? 1 : 0].name} resigns.` : "Drawn by agreement.";
  if (isChance) return "Chance's turn.";
  // Only in a two-player `Game` does a second move in a row mean that the other side had none.
  const hasPassed = look.is_general ? moves[at - 1] && moves[at - 1].name === "pass" && look.grid === "intersections" : boards[at - 1] && boards[at - 1].to_move === mover;
  return `${hasPassed ? `${look.seats[1 - mover].name} passes. ` : ""}${look.seats[mover].name} to move.`;
}

/**
 * What stands beside a seat's name: the game's own note, its points, or its count of pieces.
 * @type {(look: Look, board: Board, seat: number) => string}
 */
function standing(look, { picture, returns, squares }, seat) {
  if (picture && picture.seat_notes.length) return picture.seat_notes[seat] || "";
  if (look.has_points && returns) return returnText(look, returns[seat]);
  return look.has_pieces && !picture ? String(squares.split(String(seat)).length - 1) : "";
}

/** @type {(look: Look, board: Board) => HTMLElement[]} */
function seatLabels(look, board) {
  if (isSolo(look) && look.has_points) return [el("span", {}, "Score ", el("b", {}, standing(look, board, 0)))];
  return look.seats.map(({ name }, seat) => el("span", {}, piece(look, seat), `${name} `, el("b", {}, standing(look, board, seat))));
}

/**
 * The latest moves, newest first. The dice of the other seats' turns would otherwise be gone before they were seen.
 * @type {(look: Look, timeline: Timeline, at: number) => HTMLElement[]}
 */
function recentMoves(look, { boards, moves }, at) {
  const indices = Array.from({ length: RECENT }, (_move, age) => at - 1 - age).filter((index) => moves[index]);
  return indices.map((index) => (boards[index].is_chance ? outcomeBadge(moves[index]) : el("span", {}, piece(look, boards[index].to_move), moves[index].name)));
}

/** @type {(look: Look, timeline: Timeline, at: number) => string} */
function expectation(look, timeline, at) {
  const parts = look.seats.flatMap(({ name }, seat) => {
    const expected = timeline.latestExpected(at, seat);
    if (expected === null) return [];
    if (!look.is_general) return seat === 0 ? [`${signed(expected)} for ${name}`] : [];
    return [isSolo(look) ? returnText(look, expected) : `${name}: ${returnText(look, expected)}`];
  });
  return parts.join(" · ");
}

/** @param {Look} look */
function scaleNote(look) {
  if (look.is_win_draw_loss) return `+1 is a certain win for ${look.is_general ? "that side, and −1 a certain loss" : `${look.sides[0]}, and −1 for ${look.sides[1]}`}.`;
  const range = look.return_bounds ? `, from ${look.return_bounds.map((bound) => returnText(look, bound)).join(" to ")}` : "";
  return `${isSolo(look) ? "The" : "Each seat's"} expected return at the end of the game${range}.`;
}

/**
 * @param {Look} look
 * @param {{ onSeek?: (at: number) => unknown, onMove?: (move: Move) => void }} actions
 * @param {Child[]} extras These go at the top of the panel beside the board.
 */
export function replayWidget(look, { onSeek, onMove }, ...extras) {
  const board = boardWidget(look, onMove || null);
  const sides = el("div", { class: "sides" });
  const state = el("p", { class: "turn", role: "status" });
  const ending = el("p", { class: "returns" });
  const outcome = el("p", { class: "outcome" });
  const recent = el("p", { class: "recent", role: "group", "aria-label": "The latest moves, newest first" });
  const opinionLine = el("p", { class: "opinion" });
  const slider = el("input", { type: "range", min: "0", "aria-label": "Move", class: "grow" });
  const seek = (/** @type {number} */ at) => onSeek && onSeek(Math.max(Number(slider.min), Math.min(Number(slider.max), at)));
  const graph = graphWidget(look, (share) => seek(Math.round(share * Number(slider.max))));
  const moves = movesWidget(look, seek);
  /** @type {(label: string, name: string, by: number) => HTMLElement} */
  const stepper = (label, name, by) => button(label, () => seek(slider.valueAsNumber + by), { "aria-label": name });
  const steps = el("div", { class: "row steps" }, stepper("«", "First move", -Infinity), stepper("‹", "Previous move", -1), slider, stepper("›", "Next move", 1), stepper("»", "Last move", Infinity));
  slider.addEventListener("input", () => seek(slider.valueAsNumber));
  const heading = el("div", { class: "row" }, sides, el("span", { class: "grow" }), state);
  const table = el("section", { class: "card" }, heading, board.root, ending, outcome, recent, onSeek ? steps : null);
  const evaluation = el("section", { class: "card" }, el("h2", {}, "Evaluation"), opinionLine, note(scaleNote(look)), graph.root, moves.root);
  const root = el("div", { class: look.is_general ? "replay general" : "replay" }, table, el("div", { class: "stack" }, ...extras, evaluation));

  /** @param {Scene} scene */
  function show({ timeline, at, hidePolicy = false, markMistakes = false, legal = null, viewer = 0 }) {
    const position = timeline.boards[at];
    if (!position) return;
    const { result, returns, picture, last_outcome: drawn } = position;
    const opinion = (!hidePolicy && timeline.opinions[at]) || null;
    board.show({ board: position, last: timeline.moves[at - 1] || null, next: timeline.moves[at] || null, opinion, legal, viewer });
    fill(sides, ...seatLabels(look, position));
    fill(state, describe(look, timeline, at));
    fill(ending, look.is_general && !isGoOrChess(look) && result !== null && returns ? `${isSolo(look) ? "Return:" : "Returns ·"} ${returnsText(look, returns)}` : null);
    fill(outcome, ...(drawn && !picture ? ["Chance's latest outcome", outcomeBadge(drawn), el("small", {}, `a chance of ${percent(drawn.probability || 0)}`)] : []));
    fill(recent, ...(look.has_chance && !isSolo(look) ? recentMoves(look, timeline, at) : []));
    const expected = expectation(look, timeline, at);
    const likeliest = opinion ? opinion.policy.slice(0, 3).map(({ move, share }) => `${move.name} ${percent(share)}`).join(", ") : "";
    fill(opinionLine, expected ? el("b", {}, expected) : "No search yet.", likeliest && (look.is_general ? el("div", {}, likeliest) : ` · ${likeliest}`));
    graph.show(timeline, at);
    Object.assign(slider, { min: timeline.earliest, max: timeline.length, value: at });
    moves.show(timeline, at, markMistakes);
  }

  return { root, show };
}
