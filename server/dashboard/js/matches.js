// The league's cross table, and the gate's matches.

import { get, refresh } from "./api.js";
import { button, card, el, fill, interval, note, table } from "./dom.js";
import { amount, decimals, pairsIn, whole } from "./format.js";
import { isSolo } from "./seats.js";

/** So many more of the rated champions are shown at each asking, the latest first. */
const CHAMPIONS = 8;

const PROMOTING_VERDICTS = ["stronger", "ahead", "close"];

/** What a badge means, for the views that show one. */
export const ABOUT_BADGES =
  "The gate promotes a candidate unless its games speak against it, so a promotion alone shows no gain. " +
  "A badge says stronger or weaker only if the 95% interval of the match's score excludes one half.";

/**
 * The verdict `stronger` only rules out that the candidate is much weaker, so any claim comes from the score.
 * @param {MatchInfo} match
 */
export function verdictPill({ result, score }) {
  const decision = PROMOTING_VERDICTS.includes(result.verdict) ? "promoted" : "not promoted";
  if (score.low > 0.5) return el("span", { class: "pill good" }, `${decision}, stronger`);
  if (score.high < 0.5) return el("span", { class: "pill warn" }, `${decision}, weaker`);
  return el("span", { class: decision === "promoted" ? "pill accent" : "pill" }, decision);
}

/** @param {MatchInfo} match */
export const gamesIn = ({ result }) => result.games || 2 * pairsIn(result.pairs);

/**
 * What a match was decided on: the two mean returns, or else the candidate's score.
 * @param {MatchInfo} match
 */
export const matchScore = ({ result, score }) => (result.mean_returns ? result.mean_returns.map(amount).join(" against ") : interval(score, decimals));

/**
 * The figure by which players are compared: their mean return in a game for one, and otherwise their rating.
 * @type {(look: Look) => { name: string, of: (player: Rated) => Estimate | null, format: (value: number) => string }}
 */
export const measureOf = (look) =>
  isSolo(look) ? { name: "Mean return", of: (player) => player.mean_return || null, format: amount } : { name: "Elo", of: (player) => player.elo, format: whole };

/**
 * @param {Look} look
 * @param {Encounter | undefined} encounter From the side of the cell's row.
 */
function scoreCell(look, encounter) {
  if (!encounter || !pairsIn(encounter.pairs)) return el("td", {});
  const { pairs: tally, spot_checks: checks } = encounter;
  const score = tally.reduce((points, pairs, halves) => points + (pairs * halves) / 4, 0) / pairsIn(tally);
  const gamesPerPair = Math.max(2, look.seats.length);
  const games = `${gamesPerPair * pairsIn(tally)} games`;
  const title = checks ? `${games}, ${gamesPerPair * pairsIn(checks.pairs)} of them spot checks` : games;
  const cell = el("td", { class: score < 0.5 ? "lost" : "won", title }, decimals(score), checks ? "*" : null);
  cell.style.setProperty("--weight", `${Math.round(70 * Math.abs(score - 0.5))}%`);
  return cell;
}

/**
 * @param {Look} look
 * @param {Ladder} ladder
 * @param {number} champions
 */
function crossTable(look, { generations, opponents, encounters }, champions) {
  if (!encounters.length) return el("p", { class: "empty" }, "No champion has been rated yet.");
  const measure = measureOf(look);
  /** @param {Rated} player */
  const rating = (player) => (measure.of(player) || { value: -Number.MAX_VALUE }).value;
  const players = generations.slice(-champions).map((rated) => ({ ...rated, name: `@${rated.model.generation}` }));
  const ranked = [...players, ...opponents].sort((a, b) => rating(b) - rating(a));
  /** @type {Map<string, Encounter>} */
  const byPlayers = new Map();
  for (const encounter of encounters) {
    const [a, b] = encounter.players;
    byPlayers.set(`${a} ${b}`, encounter);
    byPlayers.set(`${b} ${a}`, { ...encounter, pairs: [...encounter.pairs].reverse() });
  }
  const head = ["Player", measure.name, ...ranked.map((_player, index) => String(index + 1))].map((name) => el("th", { scope: "col" }, name));
  const rows = ranked.map((player, index) => {
    const scores = ranked.map((other) => (other === player ? el("td", { class: "self" }) : scoreCell(look, byPlayers.get(`${player.name} ${other.name}`))));
    const name = el("th", { scope: "row" }, el("small", {}, `${index + 1} `), player.name.replace(/^@/, "generation "));
    return el("tr", {}, name, el("td", { class: "elo" }, interval(measure.of(player), measure.format)), ...scores);
  });
  return el("div", { class: "scroll" }, el("table", { class: "cross" }, el("thead", {}, el("tr", {}, ...head)), el("tbody", {}, ...rows)));
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function matchesView(look) {
  const [league, gate] = [el("div", {}), el("div", {})];
  let champions = CHAMPIONS;
  const more = button("Show earlier champions", () => {
    champions += CHAMPIONS;
    refresh();
  });

  async function update() {
    /** @type {[Ladder, MatchInfo[]]} */
    const [ladder, matches] = await Promise.all([get("ladder"), get("matches?limit=40")]);
    fill(league, crossTable(look, ladder, champions));
    more.hidden = ladder.generations.length <= champions;
    const rows = table(matches, "No match has finished yet.", {
      "#Candidate": (match) => String(match.candidate),
      "#Champion": (match) => String(match.champion),
      Verdict: verdictPill,
      [matches.some(({ result }) => result.mean_returns) ? "Mean returns" : "Score"]: matchScore,
      "#Games": (match) => whole(gamesIn(match)),
      "#Distinct": (match) => whole(match.result.distinct_games),
      ...(look.is_win_draw_loss ? { "Pairs with 0, ½, 1, 1½ and 2 points": (match) => match.result.pairs.join(" · ") } : {}),
      "#Log-likelihood ratio": (match) => decimals(match.result.llr),
    });
    fill(gate, rows);
  }

  const about = isSolo(look)
    ? "How often each row scored more than each column, with the same luck."
    : "Each row's mean score against each column. The ratings are fitted to these games, other than the spot checks.";
  const aboutChecks = "A star marks a score that includes spot checks: games against a far weaker baseline, which look for blind spots.";
  const root = el(
    "div",
    { class: "stack" },
    card("The league", note(`${about} ${aboutChecks}`), league, el("div", {}, more)),
    card("The gate's latest matches", note(ABOUT_BADGES), gate),
  );
  return { root, update };
}
