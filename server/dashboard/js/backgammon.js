// A backgammon board, seen from one seat: its home is at the bottom right.

import { die, facesOf } from "./dice.js";
import { el, fill } from "./dom.js";
import { neighbour } from "./grid.js";
import { piece, seatOf, tinted } from "./seats.js";

/** The cells of seat 0's checkers on the bar and borne off. Seat 1's follow each. */
const BAR = 24;
const OFF = 26;
/** Six points, the bar, six points and the tray. */
const COLS = 14;
/** The checkers that fit on a point. The last of a taller stack shows their number. */
const TALLEST = 5;

/**
 * The dice of the turn in progress. A position holds only those that are left, so the rest come from the roll.
 * @param {Board} board
 */
function diceOf({ picture, last_outcome: roll, is_chance: isChance, result }) {
  if (!picture || isChance || result !== null) return [];
  const faces = roll ? facesOf(roll) : [];
  const used = faces.length === 2 && faces[0] === faces[1] ? faces.concat(faces) : faces;
  for (const face of picture.dice) if (used.includes(face)) used.splice(used.indexOf(face), 1);
  const dice = [...used.map((face) => ({ face, isUsed: true })), ...picture.dice.map((face) => ({ face, isUsed: false }))];
  return dice.sort((a, b) => b.face - a.face).map(({ face, isUsed }) => die(face, isUsed));
}

/**
 * @param {Look} look
 * @param {HTMLElement[]} cells
 * @param {number} viewer
 * @returns {Surface}
 */
export function backgammonSurface(look, cells, viewer) {
  /** @param {number} square */
  const pointOf = (square) => (viewer === 0 ? square + 1 : 24 - square);
  /** @type {(first: number, step: number) => number[]} The cells of six of the viewer's points. */
  const quarter = (first, step) => Array.from({ length: 6 }, (_point, index) => (viewer === 0 ? first + step * index - 1 : 24 - first - step * index));
  const far = [...quarter(13, 1), BAR + viewer, ...quarter(19, 1), OFF + 1 - viewer];
  const near = [...quarter(12, -1), BAR + 1 - viewer, ...quarter(6, -1), OFF + viewer];
  const order = far.concat(near);
  order.forEach((square, place) => {
    const kind = square < BAR ? ["dark", "light"][pointOf(square) % 2] : square < OFF ? "bar" : "tray";
    Object.assign(cells[square].dataset, { kind, half: place < COLS ? "far" : "near" });
  });
  /** @param {number[]} row */
  const numbers = (row) => el("div", { class: "numbers", "aria-hidden": "true" }, ...row.map((square) => el("span", {}, square < BAR && String(pointOf(square)))));
  const dice = el("span", { class: "dice", role: "group", "aria-label": "The dice" });
  /** @param {number[]} row */
  const half = (row) => row.map((square) => cells[square]);
  const root = el("div", { class: "backgammon" }, el("div", { class: "frame" }, numbers(far), ...half(far), ...half(near), numbers(near), dice));

  /** @type {Surface["paint"]} */
  function paint(square, { piece: seat, count = 1 }) {
    if (seat === undefined) return [];
    const shown = square < OFF ? Math.min(count, TALLEST) : count;
    return Array.from({ length: shown }, (_checker, index) => piece(look, seat, index === shown - 1 && count > shown ? String(count) : ""));
  }

  /** @param {number} square */
  function name(square) {
    if (square < BAR) return `point ${pointOf(square)}`;
    return `${seatOf(look, square % 2).name}'s ${square < OFF ? "bar" : "tray"}`;
  }

  /** @type {Surface["step"]} */
  function step(square, key) {
    const place = neighbour(order.indexOf(square), key, COLS, order.length);
    return place === null ? null : order[place];
  }

  /** @param {Board} board */
  function showDice(board) {
    tinted(look, board.to_move, dice).dataset.half = board.to_move === viewer ? "near" : "far";
    fill(dice, ...diceOf(board));
  }

  return { root, paint, name, step, showDice, selects: (square, target) => square === target };
}
