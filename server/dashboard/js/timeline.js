// What the page knows of one game. A game may have 100,000 moves, so its positions are fetched a page at a time.

/** Moves in a page. */
export const PAGE = 240;
/** The latest moves that are shown under the board, and so are fetched with the page that follows them. */
export const RECENT = 10;

/**
 * Where the page begins that lists the move before a position.
 * @param {number} at
 */
export const pageStart = (at) => PAGE * Math.floor(Math.max(0, at - 1) / PAGE);

/** Its arrays are indexed by the number of moves played before a position, and have holes where nothing is known. */
export class Timeline {
  /** @param {((from: number, limit: number) => Promise<Line>) | null} load Null if nothing more can be fetched. */
  constructor(load) {
    this.load = load;
    this.length = 0;
    /** @type {Board[]} */
    this.boards = [];
    /** @type {Move[]} */
    this.moves = [];
    /** @type {Opinion[]} */
    this.opinions = [];
    /** @type {Advice["move_returns"][]} */
    this.moveReturns = [];
    /** @type {ReturnCurve[]} */
    this.curves = [];
    /** @type {number | undefined} The first player's result, if the game was resigned or agreed drawn. */
    this.adjudication = undefined;
    /** It counts the cuts, so that a page which was asked for before one is dropped. */
    this.version = 0;
  }

  /** The first position that can be shown. */
  get earliest() {
    return this.load ? 0 : Math.max(0, this.boards.findIndex(Boolean));
  }

  /** @param {Line} line */
  take({ turns, end, first, length, curves, adjudication }) {
    turns.forEach(({ board, played, opinion }, index) => {
      this.boards[first + index] = board;
      this.moves[first + index] = played;
      if (opinion) this.opinions[first + index] = opinion;
    });
    this.boards[first + turns.length] = end;
    this.length = length;
    if (curves) this.curves = curves;
    this.adjudication = adjudication;
  }

  /**
   * Forgets all but the first `count` moves.
   * @param {number} count
   */
  cut(count) {
    this.length = this.moves.length = count;
    this.boards.length = this.opinions.length = this.moveReturns.length = count + 1;
    this.version += 1;
  }

  /**
   * Fetches what is needed to show a position, unless that is known.
   * @param {number} at
   */
  async reach(at) {
    const from = Math.max(0, pageStart(at) - RECENT);
    const to = Math.min(this.length, pageStart(at) + PAGE);
    let missing = from;
    while (missing < to && this.moves[missing]) missing += 1;
    if (!this.load || missing === to) return;
    const { version } = this;
    const line = await this.load(from, to - from);
    if (version === this.version) this.take(line);
  }

  /**
   * A seat's expected final return in a position, if that was searched or the game is over there.
   * @param {number} at
   * @param {number} seat
   */
  expected(at, seat) {
    const board = this.boards[at];
    if (board && board.result !== null && board.returns) return board.returns[seat];
    return this.opinions[at] ? this.opinions[at].returns[seat] : null;
  }

  /**
   * The same for the latest position up to `at` that has one.
   * @param {number} at
   * @param {number} seat
   */
  latestExpected(at, seat) {
    let index = at;
    while (index > 0 && this.boards[index - 1] && this.expected(index, seat) === null) index -= 1;
    return this.expected(index, seat);
  }

  /**
   * A seat's expected return along the whole game, as pairs of a position and a return.
   * @param {number} seat
   */
  curve(seat) {
    const whole = this.curves[seat];
    if (whole) return whole.moves.map((at, index) => [at, whole.returns[index]]);
    const points = [];
    for (let at = 0; at <= this.length; at += 1) {
      const expected = this.expected(at, seat);
      if (expected !== null) points.push([at, expected]);
    }
    return points;
  }
}

/**
 * Runs one task at a time, and of the calls that come meanwhile only the last. A dragged slider then sends few requests.
 * @param {(at: number) => Promise<unknown>} task
 */
export function coalesced(task) {
  /** @type {number | null} */
  let wanted = null;
  let isRunning = false;
  return async (/** @type {number} */ at) => {
    wanted = at;
    if (isRunning) return;
    isRunning = true;
    try {
      while (wanted !== null) {
        const next = wanted;
        wanted = null;
        await task(next);
      }
    } finally {
      isRunning = false;
    }
  };
}
