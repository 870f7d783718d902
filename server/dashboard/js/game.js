// A game in play. The page holds its list of actions, and asks the server only for the positions that it lacks.

import { get, post } from "./api.js";
import { PAGE, Timeline } from "./timeline.js";

/** A longer list of moves is posted, since proxies limit the length of an address. Only a post needs the token. */
const LONGEST_QUERY = 4000;

/** @type {(actions: number[], query: string) => Promise<Line>} */
function lineOf(actions, query) {
  const moves = actions.join(",");
  return moves.length <= LONGEST_QUERY ? get(`line?moves=${moves}&${query}`) : post(`line/moves?${query}`, { moves: actions });
}

/**
 * The same without the token, unless something on the way refuses so long an address.
 * @type {(actions: number[], query: string) => Promise<Line>}
 */
export const readLine = (actions, query) => get(`line?moves=${actions.join(",")}&${query}`).catch(() => lineOf(actions, query));

/** @param {Line} line */
const actionsOf = (line) => line.turns.map((turn) => turn.played.action);

export class Game {
  /** @param {number[]} actions Chance's outcomes among them. */
  constructor(actions) {
    this.actions = actions;
    /** @type {Move[]} The legal moves at its end. */
    this.legal = [];
    this.timeline = new Timeline((from, limit) => lineOf(this.actions, `from=${from}&limit=${limit}`));
  }

  /** @param {string} text */
  static async parse(text) {
    const game = new Game([]);
    do {
      /** @type {Line} */
      const line = await post(`line?from=${game.actions.length}`, { text });
      game.actions = game.actions.concat(actionsOf(line));
      game.legal = line.legal;
      game.timeline.take(line);
    } while (game.actions.length < game.timeline.length);
    return game;
  }

  get end() {
    return this.timeline.boards[this.actions.length];
  }

  /**
   * Keeps the first `kept` moves, plays some more, and has the server draw any outcomes of chance that follow.
   * @param {number} kept
   * @param {number[]} added
   * @param {() => boolean} isWanted If it no longer is when the answer comes, nothing changes.
   */
  async continueFrom(kept, added, isWanted) {
    const start = this.actions.slice(0, kept);
    const seed = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
    const line = await lineOf(start.concat(added), `from=${kept}&dice=${seed}`);
    if (!isWanted()) return;
    this.actions = start.concat(actionsOf(line));
    this.legal = line.legal;
    this.timeline.cut(kept);
    this.timeline.take(line);
    await this.timeline.reach(this.actions.length);
  }

  /** @param {number} at */
  async legalAt(at) {
    return at === this.actions.length ? this.legal : (await lineOf(this.actions.slice(0, at), `from=${at}`)).legal;
  }

  /** The names of the moves that have been fetched. */
  names() {
    return this.timeline.moves.map((move) => move.name).join(" ");
  }

  async transcript() {
    for (let at = 1; at <= this.actions.length; at += PAGE) await this.timeline.reach(at);
    return this.names();
  }
}
