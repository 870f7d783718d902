// The league's cross table, and the gate's matches.

import { get, refresh } from "./api.js";
import { button, card, el, fill, interval, note, table } from "./dom.js";
import { decimals, gamesIn, whole } from "./format.js";

/** So many more of the rated champions are shown at each asking, the latest first. */
const CHAMPIONS = 8;

/** @type {Record<string, string>} */
const TONES = { stronger: "good", ahead: "good", behind: "", weaker: "warn" };

/** @param {MatchInfo} match */
export const verdictPill = ({ result }) => el("span", { class: `pill ${TONES[result.verdict]}` }, result.verdict);

/** @param {Tally | undefined} tally */
function scoreCell(tally) {
  if (!tally || !gamesIn(tally)) return el("td", {});
  const score = tally.reduce((points, pairs, halves) => points + (pairs * halves) / 2, 0) / gamesIn(tally);
  const cell = el("td", { class: score < 0.5 ? "lost" : "won", title: `${gamesIn(tally)} games` }, decimals(score));
  cell.style.setProperty("--weight", `${Math.round(70 * Math.abs(score - 0.5))}%`);
  return cell;
}

/**
 * @param {Ladder} ladder
 * @param {number} champions
 */
function crossTable({ generations, opponents, encounters }, champions) {
  if (!encounters.length) return el("p", { class: "empty" }, "No champion has been rated yet.");
  /** @param {Opponent} player */
  const rating = ({ elo }) => (elo ? elo.value : -1e9);
  const players = generations.slice(-champions).map(({ model, elo }) => ({ name: `@${model.generation}`, elo }));
  const ranked = players.concat(opponents).sort((a, b) => rating(b) - rating(a));
  /** @type {Map<string, Tally>} */
  const tallies = new Map();
  for (const { players: [a, b], pairs } of encounters) tallies.set(`${a} ${b}`, pairs).set(`${b} ${a}`, [...pairs].reverse());
  const head = ["Player", "Elo", ...ranked.map((_player, index) => String(index + 1))].map((name) => el("th", { scope: "col" }, name));
  const rows = ranked.map((player, index) => {
    const scores = ranked.map((other) => (other === player ? el("td", { class: "self" }) : scoreCell(tallies.get(`${player.name} ${other.name}`))));
    const name = el("th", { scope: "row" }, el("small", {}, `${index + 1} `), player.name.replace(/^@/, "generation "));
    return el("tr", {}, name, el("td", { class: "elo" }, interval(player.elo, whole)), ...scores);
  });
  return el("div", { class: "scroll" }, el("table", { class: "cross" }, el("thead", {}, el("tr", {}, ...head)), el("tbody", {}, ...rows)));
}

/** @returns {View} */
export function matchesView() {
  const [league, gate] = [el("div", {}), el("div", {})];
  let champions = CHAMPIONS;
  const more = button("Show earlier champions", () => {
    champions += CHAMPIONS;
    refresh();
  });

  async function update() {
    /** @type {[Ladder, MatchInfo[]]} */
    const [ladder, matches] = await Promise.all([get("ladder"), get("matches?limit=40")]);
    fill(league, crossTable(ladder, champions));
    more.hidden = ladder.generations.length <= champions;
    const rows = table(matches, "No match has finished yet.", {
      "#Candidate": (match) => String(match.candidate),
      "#Champion": (match) => String(match.champion),
      Verdict: verdictPill,
      Score: (match) => interval(match.score, decimals),
      "#Games": (match) => whole(gamesIn(match.result.pairs)),
      "#Distinct": (match) => whole(match.result.distinct_games),
      "Pairs with 0, ½, 1, 1½ and 2 points": (match) => match.result.pairs.join(" · "),
      "#Log-likelihood ratio": (match) => decimals(match.result.llr),
    });
    fill(gate, rows);
  }

  const root = el(
    "div",
    { class: "stack" },
    card("The league", note("Each row's mean score against each column. The ratings are fitted to these games alone."), league, el("div", {}, more)),
    card("The gate's latest matches", note("A candidate that is stronger or ahead becomes the champion."), gate),
  );
  return { root, update };
}
