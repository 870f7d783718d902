// How seats, their colours and their returns are shown.

import { el } from "./dom.js";
import { amount } from "./format.js";

/** For a piece of a seat that does not exist, which a game's own picture may hold. */
const NOBODY = { name: "nobody", colour: "#888888" };

/** @type {(look: Look, seat: number) => Seat} */
export const seatOf = (look, seat) => look.seats[seat] || NOBODY;

/** @param {Look} look */
export const isSolo = (look) => look.seats.length === 1;

/** @param {Look} look */
export const isGoOrChess = (look) => ["intersections", "chequered"].includes(look.grid);

/**
 * Black or white, whichever is easier to read on a colour.
 * @param {string} colour As `#rrggbb`.
 */
export function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  // The luma of ITU-R BT.601.
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#16181c" : "#ffffff";
}

/**
 * Gives an element a seat's colour as `--side`, and the ink for it as `--ink`.
 * @template {HTMLElement | SVGElement} Made
 * @param {Look} look
 * @param {number} seat
 * @param {Made} element
 */
export function tinted(look, seat, element) {
  const { colour } = seatOf(look, seat);
  element.style.setProperty("--side", colour);
  element.style.setProperty("--ink", inkOn(colour));
  return element;
}

/** @type {(look: Look, seat: number, label?: string) => HTMLElement} */
export const piece = (look, seat, label = "") => tinted(look, seat, el("span", { class: "piece" }, label));

/**
 * A return in the game's units. A gain has a plus sign if there can also be losses.
 * @param {Look} look
 * @param {number} value
 */
export function returnText({ return_bounds: bounds }, value) {
  const size = amount(Math.abs(value));
  if (size === amount(0)) return size;
  if (value < 0) return `−${size}`;
  return bounds && bounds[0] < 0 ? `+${size}` : size;
}

/** @type {(look: Look, returns: number[]) => string} */
export function returnsText(look, returns) {
  if (isSolo(look)) return returnText(look, returns[0]);
  return returns.map((own, seat) => `${look.seats[seat].name}: ${returnText(look, own)}`).join(" · ");
}

/**
 * Who came first in a game of two or more seats.
 * @param {Look} look
 * @param {number[]} returns
 */
export function resultName(look, returns) {
  const best = Math.max(...returns);
  const leaders = look.seats.filter((_seat, index) => returns[index] === best).map(({ name }) => name);
  if (leaders.length === returns.length) return "Draw";
  return leaders.length === 1 ? `${leaders[0]} wins` : `${leaders.join(" and ")} share first place`;
}
