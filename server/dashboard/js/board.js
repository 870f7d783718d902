// Draws a position of any game, and lets a move be chosen by pointer or by keyboard.

import { button, el, fill } from "./dom.js";

/**
 * @typedef {object} Picture
 * @property {Board} board
 * @property {Move | null} last The move that led to it.
 * @property {Move | null} next The move that followed.
 * @property {Opinion | null} opinion
 * @property {Move[]} legal The moves that may be chosen.
 */

/**
 * @param {Look} look
 * @param {((move: Move) => void) | null} onMove Null makes it a picture only.
 */
export function boardWidget(look, onMove) {
  const { rows, cols } = look;
  const [byColumn, isSlanted] = [look.grid === "columns", look.grid === "hexagons"];
  /** @param {number} col */
  const columnName = (col) => (byColumn ? String(col + 1) : (col < 26 ? "" : "a") + String.fromCharCode(97 + (col % 26)));
  /** @param {number} square */
  const squareName = (square) => `${columnName(square % cols)}${byColumn ? ", row " : ""}${Math.floor(square / cols) + 1}`;
  const cells = Array.from({ length: rows * cols }, (_cell, square) => (onMove ? button("", () => choose(square), { tabindex: square ? "-1" : "0" }) : el("div", {})));
  const grid = el("div", { class: "squares", role: onMove ? "group" : "img", "aria-label": "The board" }, ...cells);
  /** @type {(kind: string, count: number, name: (index: number) => string) => HTMLElement} */
  const labels = (kind, count, name) => el("div", { class: kind, "aria-hidden": "true" }, ...Array.from({ length: count }, (_label, index) => el("span", {}, name(index))));
  const choices = el("div", { class: "row choices" });
  const root = el("div", { class: isSlanted ? "board slanted" : "board" }, labels("files", cols, columnName), labels("ranks", rows, (row) => (byColumn ? "" : String(row + 1))), grid, choices);
  root.style.setProperty("--cols", String(cols));
  root.style.setProperty("--across", String(isSlanted ? cols + (rows - 1) / 2 : cols));
  if (isSlanted) cells.forEach((cell, square) => (cell.style.gridArea = `${Math.floor(square / cols) + 1} / ${2 * (square % cols) + Math.floor(square / cols) + 1} / auto / span 2`));
  root.style.setProperty("--board", look.board);
  /** @type {Picture | null} */
  let picture = null;
  /** @type {number | null} The square of the piece that has been picked up. */
  let held = null;

  /** @param {Move[]} moves Those that the board cannot tell apart are offered by name. */
  function offer(moves) {
    const offBoard = picture ? picture.legal.filter((move) => move.to === null) : [];
    choices.replaceChildren(...moves.concat(offBoard).map((move) => button(move.name, () => onMove && onMove(move))));
  }

  /** @param {number} square */
  function choose(square) {
    focusOn(square);
    if (!picture || !onMove) return;
    const lands = (/** @type {Move} */ { to }) => to !== null && (byColumn ? to % cols === square % cols : to === square);
    const moves = picture.legal.filter((move) => move.from === held && lands(move));
    if (moves.length === 1) return onMove(moves[0]);
    if (moves.length) return offer(moves);
    held = held !== square && picture.legal.some((move) => move.from === square) ? square : null;
    draw();
  }

  /** @param {number} square */
  function focusOn(square) {
    cells.forEach((cell, index) => (cell.tabIndex = index === square ? 0 : -1));
    cells[square].focus({ preventScroll: true });
  }

  grid.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    const square = cells.findIndex((cell) => cell === event.target);
    focusOn(((Math.floor(square / cols) + step[0] + rows) % rows) * cols + ((square + step[1] + cols) % cols));
  });

  function draw() {
    if (!picture) return;
    const { board, last, next, opinion, legal } = picture;
    cells.forEach((cell, square) => {
      const owner = board.squares[square];
      const share = (opinion ? opinion.policy : []).reduce((sum, { move, share }) => sum + (move.to === square ? share : 0), 0);
      const states = {
        legal: legal.some((move) => (move.from === held && move.to === square) || (held === null && move.from === square)),
        last: last !== null && last.to === square,
        next: next !== null && (next.to === square || next.from === square),
        held: held === square,
      };
      cell.className = ["square", ...Object.entries(states).filter(([, is]) => is).map(([state]) => state)].join(" ");
      cell.style.setProperty("--share", share.toFixed(2));
      if (onMove) cell.setAttribute("aria-label", `${squareName(square)}, ${owner === "." ? "empty" : look.sides[Number(owner)]}${states.legal ? ", legal" : ""}`);
      fill(cell, owner !== "." && el("span", { class: `piece side-${owner}` }), share > 0 && el("span", { class: "share" }, String(Math.round(100 * share))));
    });
    offer([]);
  }

  /** @param {Picture} next */
  function show(next) {
    if (!picture || picture.board.squares !== next.board.squares) held = null;
    picture = next;
    draw();
  }

  return { root, show };
}
