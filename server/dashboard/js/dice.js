// Dice, and chance's other outcomes.

import { el } from "./dom.js";

/** For the faces 1 to 6, where the pips lie on a grid of three by three. */
const PIPS = [[4], [2, 6], [2, 4, 6], [0, 2, 6, 8], [0, 2, 4, 6, 8], [0, 2, 3, 5, 6, 8]];

/**
 * @param {number} face
 * @param {boolean} isUsed
 */
export function die(face, isUsed = false) {
  const pips = PIPS[face - 1];
  const marks = pips ? Array.from({ length: 9 }, (_place, place) => el("i", pips.includes(place) ? { class: "pip" } : {})) : [el("b", {}, String(face))];
  return el("span", { class: isUsed ? "die used" : "die", role: "img", "aria-label": isUsed ? `${face}, used` : String(face) }, ...marks);
}

/**
 * An outcome that is named `4` or `5-3` is drawn as dice.
 * @param {Move} outcome
 */
export const facesOf = ({ name }) => (/^[1-6](-[1-6])*$/.test(name) ? name.split("-").map(Number) : []);

/** @param {Move} outcome */
export function outcomeBadge(outcome) {
  const faces = facesOf(outcome);
  return el("span", { class: "dice" }, ...(faces.length ? faces.map((face) => die(face)) : [el("b", {}, outcome.name)]));
}
