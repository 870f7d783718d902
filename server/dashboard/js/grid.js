// A board of rows and columns: squares, columns that pieces drop into, or hexagons.

import { el } from "./dom.js";
import { inkOn, piece } from "./seats.js";

/** @type {Record<string, number[]>} Rows down and columns across. */
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/**
 * The cell that an arrow key leads to, wrapping at the edges. Null for any other key.
 * @param {number} index
 * @param {string} key
 * @param {number} cols
 * @param {number} count The last row may be short.
 */
export function neighbour(index, key, cols, count) {
  if (!ARROWS[key]) return null;
  const [down, across] = ARROWS[key];
  const rows = Math.ceil(count / cols);
  const row = (Math.floor(index / cols) + down + rows) % rows;
  return Math.min(count - 1, row * cols + ((index + across + cols) % cols));
}

/** @type {(kind: string, count: number, name: (index: number) => string) => HTMLElement} */
export const labels = (kind, count, name) => el("div", { class: kind, "aria-hidden": "true" }, ...Array.from({ length: count }, (_label, index) => el("span", {}, name(index))));

/**
 * @param {Look} look
 * @param {HTMLElement[]} cells
 * @param {number} cols
 * @returns {Surface}
 */
export function gridSurface(look, cells, cols) {
  const rows = Math.ceil(cells.length / cols);
  const byColumn = look.grid === "columns";
  const isSlanted = look.grid === "hexagons";
  /** @param {number} col */
  const columnName = (col) => (byColumn ? String(col + 1) : (col < 26 ? "" : String.fromCharCode(96 + Math.floor(col / 26))) + String.fromCharCode(97 + (col % 26)));
  const files = labels("files", cols, columnName);
  const ranks = labels("ranks", rows, (row) => (byColumn ? "" : String(row + 1)));
  const root = el("div", { class: isSlanted ? "board slanted" : "board" }, files, ranks, el("div", { class: "squares" }, ...cells));
  root.style.setProperty("--cols", String(cols));
  root.style.setProperty("--across", String(isSlanted ? cols + (rows - 1) / 2 : cols));
  if (isSlanted) cells.forEach((cell, square) => (cell.style.gridArea = `${Math.floor(square / cols) + 1} / ${2 * (square % cols) + Math.floor(square / cols) + 1} / auto / span 2`));

  /** @type {Surface["paint"]} */
  function paint(square, { piece: seat, count, label, colour = look.board }) {
    const text = label || (count ? String(count) : "");
    const { style } = cells[square];
    style.setProperty("--board", colour);
    style.setProperty("--ink", inkOn(colour));
    style.setProperty("--letters", String(text.length));
    if (seat !== undefined) return [piece(look, seat, text)];
    return text ? [el("span", { class: "label" }, text)] : [];
  }

  return {
    root,
    paint,
    name: (square) => `${columnName(square % cols)}${byColumn ? ", row " : ""}${Math.floor(square / cols) + 1}`,
    step: (square, key) => neighbour(square, key, cols, cells.length),
    selects: (square, target) => (byColumn ? target % cols === square % cols : target === square),
  };
}
