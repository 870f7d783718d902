// A chess board, turned towards the viewer. The pieces are drawn, since fonts differ in which of them they have.

import { el, svg } from "./dom.js";
import { labels, neighbour } from "./grid.js";
import { piece, tinted } from "./seats.js";

const BASE = "M22 88h56v-5q0-7-8-7h-40q-8 0-8 7z";
/** @type {Record<string, string>} Each piece's outline above its base, in a square of 100. */
const OUTLINES = {
  P: "M34 76q10-11 10-26h-7v-5l6-3a12 12 0 1 1 14 0l6 3v5h-7q0 15 10 26z",
  R: "M32 76l4-36l-8-6v-17h10v7h7v-7h10v7h7v-7h10v17l-8 6l4 36zM36 40h28",
  B: "M35 76l6-12q-10-6-9-17q2-13 15-25a5.5 5.5 0 1 1 6 0q13 12 15 25q1 11-9 17l6 12zM41 64h18M50 36v16M43 44h14",
  N: "M32 76q1-13 18-27q-6 0-11 3l-9 8l-5-4l-4 1l-4-8q8-9 12-20l7-7l1-10l8 7l5-7l3 8q24 5 19 56zM35 34l3-2",
  Q: "M31 76l-12-42a4.5 4.5 0 1 1 4-1l13 21l0-29a4.5 4.5 0 1 1 4-1l10 27l10-27a4.5 4.5 0 1 1 4 1l0 29l13-21a4.5 4.5 0 1 1 4 1l-12 42zM29 67h42",
  K: "M32 76l-3-12q-13-11-8-22q7-11 23-1q-1-8 3-12v-6h-6v-6h6v-7h6v7h6v6h-6v6q4 4 3 12q16-10 23 1q5 11-8 22l-3 12zM29 64h42M44 41q6 9 6 23q0-14 6-23",
};
/** @type {Record<string, string>} An arrow key, as it acts on a board that is upside down. */
const OPPOSITES = { ArrowLeft: "ArrowRight", ArrowRight: "ArrowLeft", ArrowUp: "ArrowDown", ArrowDown: "ArrowUp" };

/** @type {(look: Look, seat: number, letter: string) => HTMLElement} */
function figure(look, seat, letter) {
  const drawing = svg("svg", { viewBox: "0 0 100 100", "aria-hidden": "true" });
  drawing.append(svg("path", { d: OUTLINES[letter] }), svg("path", { d: BASE }));
  return tinted(look, seat, el("span", { class: "figure" }, drawing));
}

/**
 * @param {Look} look
 * @param {HTMLElement[]} cells
 * @param {number} cols
 * @param {number} viewer
 * @returns {Surface}
 */
export function chessSurface(look, cells, cols, viewer) {
  const rows = Math.ceil(cells.length / cols);
  const isTurned = viewer === 1;
  /** @param {number} col */
  const fileName = (col) => String.fromCharCode(97 + col);
  const files = labels("files", cols, (col) => fileName(isTurned ? cols - 1 - col : col));
  const ranks = labels("ranks", rows, (row) => String(isTurned ? row + 1 : rows - row));
  const root = el("div", { class: "board chess" }, files, ranks, el("div", { class: "squares" }, ...(isTurned ? [...cells].reverse() : cells)));
  root.style.setProperty("--cols", String(cols));
  root.style.setProperty("--across", String(cols));

  /** @type {Surface["paint"]} */
  function paint(_square, { piece: seat, label = "" }) {
    if (seat === undefined) return [];
    return [Object.keys(OUTLINES).includes(label) ? figure(look, seat, label) : piece(look, seat, label)];
  }

  /**
   * A promotion's name ends in the letter of its piece.
   * @type {(move: Move, seat: number) => Child}
   */
  function choice({ name }, seat) {
    const letter = name.slice(-1).toUpperCase();
    return Object.keys(OUTLINES).includes(letter) && figure(look, seat, letter);
  }

  return {
    root,
    paint,
    choice,
    classes: (square) => [(rows - Math.floor(square / cols) + (square % cols)) % 2 ? "dark" : "light"],
    name: (square) => `${fileName(square % cols)}${rows - Math.floor(square / cols)}`,
    step: (square, key) => neighbour(square, isTurned ? OPPOSITES[key] : key, cols, cells.length),
    selects: (square, target) => target === square,
  };
}
