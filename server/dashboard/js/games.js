// The stored games, each to be replayed with its searches, and the upsets.

import { Unreachable, get, isReport, refresh } from "./api.js";
import { attempt, card, el, fill, form, messageLine, note, pager, table } from "./dom.js";
import { NONE, whole } from "./format.js";
import { replayWidget } from "./replay.js";
import { isSolo, resultName, returnText, seatOf } from "./seats.js";
import { PAGE, Timeline, coalesced } from "./timeline.js";
import { isUpsetKey, upsetKey, upsetLoader, upsetPlayers } from "./upsets.js";

/** @param {Look} look */
function legend(look) {
  if (look.is_general) return `The search's policy is given in percent, for the move that comes next. Opening moves${look.has_chance ? " and chance's outcomes" : ""} are not searched.`;
  return "The numbers on the board are the search's policy, in percent, and the ring is the move that was played. Opening moves are not searched.";
}

/**
 * A game that branches from another is searched only from there on, which may be beyond its first page.
 * @param {Line} line
 */
function firstSearched({ turns, first, curves = [] }) {
  const index = turns.findIndex((turn) => turn.opinion);
  if (index >= 0) return first + index;
  const starts = curves.flatMap(({ moves }) => moves.slice(0, 1));
  return Math.max(first, starts.length ? Math.min(...starts) : 0);
}

/**
 * Who won, if that says it all, and otherwise each seat's return.
 * @param {Look} look
 * @returns {Record<string, (game: GameInfo) => Child>}
 */
function resultColumns(look) {
  if (look.is_win_draw_loss) return { Result: ({ result }) => resultName(look, [result, -result]) };
  /** @type {(seat: number) => (game: GameInfo) => string} */
  const cell = (seat) => (game) => (game.returns ? returnText(look, game.returns[seat]) : NONE);
  return Object.fromEntries(look.seats.map(({ name }, seat) => [isSolo(look) ? "#Return" : `#${name}'s return`, cell(seat)]));
}

/** @type {(look: Look, games: UpsetGame[], opened: string) => HTMLElement} */
function upsetTable(look, games, opened) {
  /** @param {UpsetGame} game */
  const link = (game) => (upsetKey(game) === opened ? el("b", {}, "On the board") : el("a", { href: `#games/${upsetKey(game)}` }, "Replay"));
  return table(games, "", {
    Game: link,
    Winner: ({ opponent }) => opponent,
    Champion: ({ generation }) => `generation ${generation}`,
    ...(isSolo(look) ? {} : { "Its seat": ({ seat }) => seatOf(look, seat).name }),
    "#Moves": ({ moves }) => whole(moves.length),
  });
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function gamesView(look) {
  const [rows, message, pages] = [el("div", {}), messageLine(), pager(10, refresh)];
  const number = el("input", { type: "number", min: "1", required: "", "aria-label": "The number of a game", placeholder: "Number" });
  const finder = form("row needs-server", () => (location.hash = `games/${number.value}`), number, el("button", {}, "Open"));
  const list = card("Stored games", el("div", { class: "row" }, finder, el("span", { class: "grow" }), pages.root), message, rows);
  const title = el("h2", {});
  const excerpt = note("");
  const description = note("");
  const about = el("section", { class: "card" }, title, description, excerpt);
  const upsetRows = el("div", {});
  const upsetList = card("Upsets", note("The latest games that a champion lost to a baseline rated far below it."), upsetRows);
  upsetList.hidden = true;
  let timeline = new Timeline(null);
  let opened = "";
  /** @type {{ counts: string, games: UpsetGame[] }} */
  let known = { counts: "[]", games: [] };
  const replay = replayWidget(look, { onSeek: coalesced((at) => attempt(message, () => seek(at))) }, about);
  replay.root.hidden = true;

  /** @param {number} at */
  async function seek(at) {
    const sought = timeline;
    await sought.reach(at);
    if (sought === timeline) replay.show({ timeline, at });
  }

  /**
   * Where a game's moves come from, and what is said of it.
   * @param {string} key A stored game's number, or an upset's key.
   * @param {UpsetGame[]} upsets
   */
  function sourceOf(key, upsets) {
    if (!isUpsetKey(key)) {
      /** @type {(from: number, limit: number) => Promise<Line>} */
      const load = (from, limit) => get(`games/${encodeURIComponent(key)}?from=${from}&limit=${limit}`);
      return { load, heading: `Game ${whole(Number(key))}`, text: legend(look) };
    }
    const index = upsets.map(upsetKey).indexOf(key);
    if (index < 0) throw new Error("That game is no longer among the latest upsets.");
    return { load: upsetLoader(upsets, index), heading: `An upset by ${upsets[index].opponent}`, text: upsetPlayers(look, upsets[index]) };
  }

  /**
   * @param {string} key
   * @param {UpsetGame[]} upsets
   */
  async function open(key, upsets) {
    opened = key;
    const { load, heading, text } = sourceOf(key, upsets);
    const line = await load(0, PAGE).catch((error) => {
      if (error instanceof Unreachable) opened = "";
      throw error;
    });
    timeline = new Timeline(isReport ? null : load);
    timeline.take(line);
    fill(title, heading);
    fill(description, text);
    fill(excerpt, line.first > 0 && `A report holds only the last ${whole(line.turns.length)} of this game's ${whole(line.length)} moves.`);
    replay.root.hidden = false;
    await seek(firstSearched(line));
    scrollTo(0, 0);
  }

  /**
   * The ladder is large, so it is fetched only when the status counts other upsets.
   * @param {Strength | null} strength
   */
  async function latestUpsets(strength) {
    const counts = JSON.stringify(strength ? strength.upsets : []);
    if (counts !== known.counts) known = { counts, games: (await get("ladder")).upset_games };
    return known.games;
  }

  /** @type {View["update"]} */
  async function update({ strength }, argument) {
    // A list that moved under the pointer could not be clicked.
    const isPointedAt = [rows, upsetRows].some((listed) => listed.matches(":hover, :focus-within"));
    if (isPointedAt && (!argument || argument === opened)) return;
    /** @type {GameInfo[]} */
    const games = await get(`games?returns=${!look.is_win_draw_loss}&${pages.query()}`);
    pages.show(games.map((game) => game.index));
    const wanted = argument || opened || (games.length ? String(games[0].index) : "");
    const upsets = await latestUpsets(strength);
    if (wanted !== opened) await attempt(message, () => open(wanted, upsets));
    upsetList.hidden = !upsets.length;
    fill(upsetRows, upsetTable(look, upsets, opened));
    const gameRows = table(games, "No game is stored yet.", {
      Game: ({ index }) => el("a", { href: `#games/${index}` }, whole(index)),
      ...resultColumns(look),
      "#Moves": ({ moves }) => String(moves),
      "#Generation": ({ generation }) => (generation === null ? "imported" : String(generation)),
      "#Worker": ({ worker }) => (worker === null ? "" : String(worker)),
    });
    fill(rows, gameRows);
  }

  return { root: el("div", { class: "stack" }, replay.root, upsetList, list), update };
}
