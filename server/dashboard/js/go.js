// A Go board: stones on the crossings of lines, star points, and marks for territory.

import { el } from "./dom.js";
import { labels, neighbour } from "./grid.js";
import { piece, tinted } from "./seats.js";

/** The columns skip the letter I. */
const COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ";

/**
 * The star points are the corners' handicap points, the centre, and on a large board the middles of the sides.
 * @type {(row: number, col: number, size: number) => boolean}
 */
function isStar(row, col, size) {
  const near = size >= 13 ? 3 : 2;
  const corners = [row, col].filter((line) => line === near || line === size - 1 - near).length;
  const middles = [row, col].filter((line) => 2 * line === size - 1).length;
  return corners === 2 || middles === 2 || (size >= 19 && corners + middles === 2);
}

/**
 * @param {Look} look
 * @param {HTMLElement[]} cells
 * @param {number} cols
 * @returns {Surface}
 */
export function goSurface(look, cells, cols) {
  const rows = Math.ceil(cells.length / cols);
  const files = labels("files", cols, (col) => COLUMNS[col]);
  const ranks = labels("ranks", rows, (row) => String(rows - row));
  const root = el("div", { class: "board go" }, files, ranks, el("div", { class: "squares" }, ...cells));
  root.style.setProperty("--cols", String(cols));
  root.style.setProperty("--across", String(cols));

  /** @param {number} square */
  function classes(square) {
    const row = Math.floor(square / cols);
    const col = square % cols;
    const places = { top: row === 0, bottom: row === rows - 1, "left-edge": col === 0, "right-edge": col === cols - 1, star: isStar(row, col, cols) };
    return Object.entries(places).filter(([, applies]) => applies).map(([name]) => name);
  }

  /** @type {Surface["paint"]} */
  function paint(_square, { piece: seat, label, territory }) {
    const stone = seat === undefined ? [] : [piece(look, seat, label)];
    return territory === undefined ? stone : [...stone, tinted(look, territory, el("span", { class: "territory" }))];
  }

  return {
    root,
    paint,
    classes,
    name: (square) => `${COLUMNS[square % cols].toLowerCase()}${rows - Math.floor(square / cols)}`,
    step: (square, key) => neighbour(square, key, cols, cells.length),
    selects: (square, target) => target === square,
  };
}
