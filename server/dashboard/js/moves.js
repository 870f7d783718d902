// The page of a game's moves around a position, with marks on mistakes.

import { button, el } from "./dom.js";
import { whole } from "./format.js";
import { tinted } from "./seats.js";
import { PAGE, pageStart } from "./timeline.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

/** How much of the expected result a move gives away for each mark, as in `spar analyze`. */
const MARKS = Object.entries({ "??": 0.6, "?": 0.3, "?!": 0.15 });

/** @type {(look: Look, timeline: Timeline, index: number) => string} */
function markOf(look, timeline, index) {
  const { action } = timeline.moves[index];
  const { to_move: mover } = timeline.boards[index];
  const opinion = timeline.opinions[index];
  if (!opinion || (opinion.policy.length > 0 && opinion.policy[0].move.action === action)) return "";
  const before = timeline.expected(index, mover);
  // With chance, the next position to be searched would credit the move with the luck that followed it.
  const after = look.has_chance ? (timeline.moveReturns[index] || {})[action] : timeline.expected(index + 1, mover);
  if (before === null || typeof after !== "number") return "";
  const bounds = look.return_bounds;
  const unit = bounds ? (bounds[1] - bounds[0]) / 2 : Math.max(1, Math.abs(before));
  const [mark] = MARKS.find(([, least]) => before - after >= least * unit) || [""];
  return mark;
}

/**
 * @param {Look} look
 * @param {(at: number) => unknown} seek
 */
export function movesWidget(look, seek) {
  const range = el("small", {});
  const list = el("ol", { class: "moves" });

  /** @type {(timeline: Timeline, index: number, mark: string) => HTMLElement} */
  function entry({ boards, moves }, index, mark) {
    const { is_chance: isChance, to_move: mover } = boards[index];
    const made = button(moves[index].name + mark, () => seek(index + 1), { class: isChance ? "chance" : mark && "mistake", tabindex: "-1" });
    return el("li", {}, tinted(look, mover, made));
  }

  /** @type {(timeline: Timeline, at: number, markMistakes: boolean) => void} */
  function show(timeline, at, markMistakes) {
    const from = Math.max(pageStart(at), timeline.earliest);
    const to = Math.min(pageStart(at) + PAGE, timeline.length);
    let count = 0;
    // An entry that is already there stays, so that a move costs one new element.
    for (let index = from; index < to && timeline.moves[index]; index += 1) {
      const mark = markMistakes ? markOf(look, timeline, index) : "";
      const { is_chance: isChance, to_move: mover } = timeline.boards[index];
      const key = [index, isChance, mover, timeline.moves[index].name, mark].join();
      let item = /** @type {HTMLElement | undefined} */ (list.children[count]);
      if (!item || item.dataset.key !== key) {
        const fresh = entry(timeline, index, mark);
        fresh.dataset.key = key;
        if (item) item.replaceWith(fresh);
        else list.append(fresh);
        item = fresh;
      }
      item.setAttribute("aria-current", String(index === at - 1));
      count += 1;
    }
    while (list.children.length > count) list.children[count].remove();
    range.textContent = to - from < timeline.length ? `Moves ${whole(from + 1)} to ${whole(to)} of ${whole(timeline.length)}` : "";
    const current = list.children[at - 1 - from];
    if (current instanceof HTMLElement) list.scrollTop = current.offsetTop - list.clientHeight / 2;
  }

  return { root: el("div", {}, range, list), show };
}
