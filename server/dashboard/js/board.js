// Draws a position of any game, and lets a move be chosen by pointer or by keyboard.

import { backgammonSurface } from "./backgammon.js";
import { chessSurface } from "./chess.js";
import { choicesWidget } from "./choices.js";
import { die } from "./dice.js";
import { button, el, fill } from "./dom.js";
import { goSurface } from "./go.js";
import { gridSurface } from "./grid.js";
import { seatOf } from "./seats.js";

/**
 * @typedef {object} BoardScene
 * @property {Board} board
 * @property {Move | null} last The move that led to it.
 * @property {Move | null} next The move that followed.
 * @property {Opinion | null} opinion
 * @property {Move[] | null} legal The moves that may be chosen, or null while it is not the person's turn.
 * @property {number} viewer The seat from whose side it is seen.
 */

/**
 * The game's own picture, or else the plain board. A game with neither has no cells, and is shown by its text.
 * @type {(look: Look, board: Board) => Picture}
 */
function pictureOf(look, { picture, squares }) {
  if (picture) return picture;
  const cells = [...(look.has_pieces ? squares : "")].map((owner) => (owner === "." ? {} : { piece: Number(owner) }));
  return { layout: "grid", cols: look.cols, cells, dice: [], seat_notes: [], caption: "" };
}

/** @type {(look: Look, cell: Cell) => string} */
function contents(look, { piece, count, label, territory }) {
  const words = [count, piece !== undefined && seatOf(look, piece).name, label];
  return (words.filter(Boolean).join(" ") || "empty") + (territory === undefined ? "" : `, ${seatOf(look, territory).name}'s territory`);
}

/** @type {(look: Look, cells: HTMLElement[], picture: Picture, viewer: number) => Surface} */
function surfaceOf(look, cells, { layout, cols }, viewer) {
  if (layout === "backgammon") return backgammonSurface(look, cells, viewer);
  if (look.grid === "intersections") return goSurface(look, cells, cols || 1);
  if (look.grid === "chequered") return chessSurface(look, cells, cols || 1, viewer);
  return gridSurface(look, cells, cols || 1);
}

/**
 * @param {Look} look
 * @param {((move: Move) => void) | null} onMove Null makes it a picture only.
 */
export function boardWidget(look, onMove) {
  const stage = el("div", { role: "group", "aria-label": "The board" });
  const dice = el("div", { class: "dice" });
  const text = el("pre", { class: "position" });
  const choices = onMove && choicesWidget(onMove);
  const root = el("div", { class: "table" }, stage, dice, text, choices && choices.root);
  root.style.setProperty("--board", look.board);
  /** @type {BoardScene | null} */
  let scene = null;
  /** @type {HTMLElement[]} */
  let cells = [];
  /** @type {Surface | null} */
  let surface = null;
  let surfaceKey = "";
  /** Cells become buttons once a move has been seen to lie on them. In 2048, none ever does. */
  let hasButtons = onMove !== null && !look.is_general;
  /** @type {number | null} The square of the piece that has been picked up. */
  let held = null;

  /** @type {(move: Move, count: number) => boolean} */
  const isOnBoard = ({ from, to }, count) => to !== null && to < count && (from === null || from < count);
  const legalMoves = () => (scene && scene.legal) || [];

  /** @param {Move[]} moves Those that the board cannot tell apart are offered by name. */
  function offer(moves) {
    const offBoard = legalMoves().filter((move) => !isOnBoard(move, cells.length));
    const mover = scene ? scene.board.to_move : 0;
    /** @param {Move} move */
    const label = (move) => (surface && surface.choice && moves.includes(move) && surface.choice(move, mover)) || move.name;
    if (choices && scene) choices.show(moves.concat(offBoard), scene.opinion, scene.legal === null, label);
  }

  /** @param {number} square */
  function choose(square) {
    focusOn(square);
    if (!surface || !onMove) return;
    const { selects } = surface;
    const moves = legalMoves().filter((move) => move.from === held && move.to !== null && selects(square, move.to));
    if (moves.length === 1) return onMove(moves[0]);
    if (moves.length) return offer(moves);
    held = held !== square && legalMoves().some((move) => move.from === square) ? square : null;
    draw();
  }

  /** @param {number} square */
  function focusOn(square) {
    cells.forEach((cell, index) => (cell.tabIndex = index === square ? 0 : -1));
    cells[square].focus({ preventScroll: true });
  }

  stage.addEventListener("keydown", (event) => {
    const square = surface && surface.step(cells.findIndex((cell) => cell === event.target), event.key);
    if (square === null) return;
    event.preventDefault();
    focusOn(square);
  });

  /**
   * Builds the cells anew if the picture has another shape than the last.
   * @param {Picture} picture
   * @param {number} viewer
   */
  function arrange(picture, viewer) {
    const { layout, cols, cells: { length } } = picture;
    hasButtons = hasButtons || (onMove !== null && legalMoves().some((move) => isOnBoard(move, length)));
    const key = [layout, cols, length, viewer, hasButtons].join();
    if (key === surfaceKey) return;
    surfaceKey = key;
    cells = Array.from({ length }, (_cell, square) => (hasButtons ? button("", () => choose(square), { tabindex: square ? "-1" : "0" }) : el("div", { role: "img" })));
    surface = length ? surfaceOf(look, cells, picture, viewer) : null;
    stage.replaceChildren(...(surface ? [surface.root] : []));
  }

  /** @type {(surface: Surface, scene: BoardScene, square: number, cell: Cell) => void} */
  function drawCell({ name, paint, classes }, { last, next, opinion }, square, cell) {
    const share = (opinion ? opinion.policy : []).reduce((sum, { move, share }) => sum + (move.to === square ? share : 0), 0);
    const states = {
      legal: legalMoves().some((move) => (move.from === held && move.to === square) || (held === null && move.from === square)),
      last: last !== null && last.to === square,
      left: last !== null && last.from === square,
      next: next !== null && (next.to === square || next.from === square),
      held: held === square,
    };
    const element = cells[square];
    element.className = ["square", ...(classes ? classes(square) : []), ...Object.entries(states).filter(([, is]) => is).map(([state]) => state)].join(" ");
    element.style.setProperty("--share", share.toFixed(2));
    element.setAttribute("aria-label", `${name(square)}, ${contents(look, cell)}${states.legal ? ", legal" : ""}`);
    fill(element, ...paint(square, cell), share > 0 && el("span", { class: "share" }, String(Math.round(100 * share))));
  }

  function draw() {
    if (!scene) return;
    const picture = pictureOf(look, scene.board);
    arrange(picture, scene.viewer === 1 ? 1 : 0);
    if (surface) for (const [square, cell] of picture.cells.entries()) drawCell(surface, scene, square, cell);
    stage.classList.toggle("pictured", Boolean(scene.board.picture));
    stage.classList.toggle("holding", held !== null);
    if (surface && surface.showDice) surface.showDice(scene.board);
    else fill(dice, ...picture.dice.map((face) => die(face)));
    const words = surface ? picture.caption : picture.caption || scene.board.text;
    fill(text, words || null);
    offer([]);
  }

  /** @param {BoardScene} next */
  function show(next) {
    if (!scene || scene.board !== next.board) held = null;
    scene = next;
    draw();
  }

  return { root, show };
}
