// A button for each move that the board cannot offer. The arrow keys press those that are named after a direction.

import { el, fill } from "./dom.js";
import { percent } from "./format.js";

const DIRECTIONS = [
  { name: "left", key: "ArrowLeft", sign: "←" },
  { name: "up", key: "ArrowUp", sign: "↑" },
  { name: "down", key: "ArrowDown", sign: "↓" },
  { name: "right", key: "ArrowRight", sign: "→" },
];

/** @param {Move} move */
const isDirection = (move) => DIRECTIONS.some(({ name }) => name === move.name);

/** @param {(move: Move) => void} onMove */
export function choicesWidget(onMove) {
  const root = el("div", { class: "row choices" });
  /** @type {Move[]} */
  let offered = [];
  /** @type {Move[]} While it is not the person's turn the last buttons stay, so that the focus and the layout do. */
  let shown = [];

  /** @param {string | undefined} name */
  function choose(name) {
    const move = offered.find((own) => own.name === name);
    if (move) onMove(move);
  }

  root.addEventListener("click", ({ target }) => {
    const pressed = target instanceof Element && target.closest("button");
    if (pressed) choose(pressed.dataset.name);
  });
  addEventListener("keydown", (event) => {
    const direction = DIRECTIONS.find(({ key }) => key === event.key);
    const isForOthers = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
    const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
    if (!direction || isForOthers || isTyping || !root.offsetParent || !shown.some(isDirection)) return;
    event.preventDefault();
    choose(direction.name);
  });

  /**
   * @param {Move[]} moves
   * @param {Opinion | null} opinion
   * @param {boolean} isWaiting Whether moves are withheld for now.
   * @param {(move: Move) => Child} labelOf What a move's button shows.
   */
  function show(moves, opinion, isWaiting, labelOf) {
    offered = moves;
    if (!isWaiting) shown = moves;
    /** @type {(name: string, label: Child) => HTMLElement} */
    const choice = (name, label) => {
      const move = moves.find((own) => own.name === name);
      const candidate = opinion && move && opinion.policy.find((own) => own.move.action === move.action);
      const share = candidate ? candidate.share : move && move.probability;
      const attributes = { type: "button", "data-name": name, "aria-label": name, "aria-disabled": String(!move) };
      return el("button", attributes, label, share ? el("small", {}, ` ${percent(share)}`) : null);
    };
    const arrows = shown.some(isDirection) ? DIRECTIONS.map(({ name, sign }) => choice(name, sign)) : [];
    fill(root, ...arrows, ...shown.filter((move) => !isDirection(move)).map((move) => choice(move.name, labelOf(move))));
  }

  return { root, show };
}
