// The games that weak baselines have won against champions: their addresses, their players and their moves.

import { get, isReport } from "./api.js";
import { readLine } from "./game.js";
import { isSolo, seatOf } from "./seats.js";

/**
 * What follows `#games/` in its address. The ladder's list moves on as the run trains, so this depends on the game alone.
 * @param {UpsetGame} game
 */
export function upsetKey({ generation, moves }) {
  const checksum = moves.reduce((sum, action) => (31 * sum + action + 1) % 1000003, 0);
  return `upset-${generation}-${checksum}`;
}

/** @param {string} key */
export const isUpsetKey = (key) => key.startsWith("upset-");

/** @type {(look: Look, game: UpsetGame) => string} */
export function upsetPlayers(look, { generation, opponent, seat }) {
  if (isSolo(look)) return `This is the game of the champion, generation ${generation}. With the same luck, ${opponent} earned more.`;
  const others = look.seats.length === 2 ? seatOf(look, 1 - seat).name : "every other seat";
  return `The champion, generation ${generation}, played ${seatOf(look, seat).name}, and ${opponent} played ${others}.`;
}

/**
 * @param {UpsetGame[]} games The ladder's.
 * @param {number} index
 * @returns {(from: number, limit: number) => Promise<Line>}
 */
export const upsetLoader = (games, index) => (from, limit) => (isReport ? get(`upsets/${index}`) : readLine(games[index].moves, `from=${from}&limit=${limit}`));
