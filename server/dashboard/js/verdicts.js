// The cards at the top of the overview: whether to train on, how strong the champion is, health and the bottleneck.

import { el, note } from "./dom.js";
import { amount, decimals, duration, span, whole, withSign } from "./format.js";
import { measureOf } from "./matches.js";
import { isSolo } from "./seats.js";
import { upsetKey } from "./upsets.js";

/**
 * @param {string} question
 * @param {string} kind Its classes, such as its tone.
 * @param {Child[]} headline
 * @param {Child[]} details
 */
function verdict(question, kind, headline, ...details) {
  const lines = details.map((detail) => (typeof detail === "string" ? note(detail) : detail));
  return el("section", { class: `card verdict ${kind}` }, el("h2", {}, question), el("p", { class: "headline" }, ...headline), ...lines);
}

/** @type {Record<string, string>} */
const TREND_TONES = { improving: "good", unclear: "", stalled: "warn", falling: "bad" };

/** @type {Outlook} */
const UNRATED = { trend: "unclear", text: "Too early to tell: no champion has been rated yet.", advice: null };

/** @type {(look: Look, gain: Gain) => HTMLElement} */
function gainFigures(look, { since, since_seconds: sinceSeconds, total, per_doubling: perDoubling }) {
  const format = withSign(measureOf(look).format);
  const unit = isSolo(look) ? "" : " Elo";
  /** @type {(name: string, gain: Estimate) => HTMLElement} */
  const figure = (name, gain) => el("div", {}, el("dt", {}, name), el("dd", {}, format(gain.value) + unit, el("small", {}, span(gain, format))));
  return el("dl", { class: "gains" }, figure(`Gain since ${duration(sinceSeconds)} (generation ${since})`, total), figure("For each doubling of time", perDoubling));
}

/** @type {(look: Look, status: Status) => HTMLElement} */
export function outlookCard(look, { strength: rated }) {
  const { trend, text, advice } = rated ? rated.outlook : UNRATED;
  // The server's sentence gives its answer, a colon, and then the evidence.
  const [answer, ...rest] = text.split(": ");
  const evidence = rest.join(": ").replace(/^./, (initial) => initial.toUpperCase());
  const words = el("div", {}, el("h2", {}, "Outlook"), el("p", { class: "headline" }, answer), el("p", {}, evidence), advice && note(advice));
  return el("section", { class: `card verdict outlook ${TREND_TONES[trend]}`, "data-trend": trend }, words, rated && rated.gain && gainFigures(look, rated.gain));
}

/**
 * What the champion has shown in its own games.
 * @param {Strength} rated
 */
function record({ beats, against }) {
  const beaten = beats[beats.length - 1];
  const hardest = against.filter((versus) => versus.score).pop();
  if (!hardest || !hardest.score) return null;
  const score = `${decimals(hardest.score.value)} over ${whole(hardest.games)} games`;
  if (hardest.name === beaten) return `Beats ${beaten}, scoring ${score}.`;
  return `${beaten ? `Beats ${beaten}. ` : ""}Against ${hardest.name} it scores ${score}.`;
}

/** @type {(look: Look, upsets: Upsets, games: UpsetGame[]) => HTMLElement} */
function upsetLine(look, { opponent, won, games: played }, games) {
  const latest = games.find((game) => game.opponent === opponent);
  const link = latest ? el("a", { href: `#games/${upsetKey(latest)}`, "aria-label": `Replay a game that ${opponent} won` }, "Replay") : null;
  const count = `${whole(won)} of ${whole(played)} games`;
  const feat = isSolo(look) ? `still outscored the latest champions in ${count}` : `still won ${count} against the latest champions`;
  return el("p", { class: "upset" }, el("b", {}, opponent), ` ${feat}. `, link);
}

/** @type {(look: Look, status: Status, upsetGames: UpsetGame[]) => HTMLElement} */
export function strengthCard(look, { strength: rated, seconds }, upsetGames) {
  const estimate = rated && measureOf(look).of(rated);
  if (!rated || !estimate) return verdict("Strength", "", ["Not rated yet"], "Champions are rated in a small share of the time, so the first rating may take a minute or two.");
  const age = seconds - rated.seconds;
  const search = rated.simulations ? `at ${rated.simulations} simulations` : "without search";
  const subject = `Generation ${rated.generation}${age >= 1 ? `, ${duration(age)} old,` : ""} ${search}.`;
  const upsets = rated.upsets.map((own) => upsetLine(look, own, upsetGames));
  if (isSolo(look)) {
    const headline = [amount(estimate.value), el("small", {}, " mean return")];
    const beaten = rated.beats.length ? `Beats ${rated.beats[rated.beats.length - 1]}.` : null;
    return verdict("Strength", "", headline, `${span(estimate, amount)}. ${subject}`, beaten, ...upsets);
  }
  const amongRuns = rated.margin_among_runs === null ? "" : `; ±${whole(rated.margin_among_runs)} beside this game's other runs`;
  const scale = `${span(estimate, whole)} above random play${amongRuns}.`;
  return verdict("Strength", "", [whole(estimate.value), el("small", {}, " Elo")], scale, subject, record(rated), ...upsets);
}

/** @param {Status} status */
export function healthCard({ alarms, state, time }) {
  if (alarms.length) return verdict("Health", "bad", [alarms.length === 1 ? "1 alarm" : `${alarms.length} alarms`], alarms[0].message);
  const seen = time && state !== "finished" ? "No alarm about its learning, its workers or its disk." : "No alarm about its learning.";
  return verdict("Health", "good", ["Healthy"], seen);
}

/** @type {Record<string, string>} */
const LIMITS = {
  blocked: "Blocked",
  shared_device: "Compute",
  training: "Training",
  inference: "Inference",
  round_trip: "Too few positions in flight",
  selfplay: "Self-play",
  busy_machine: "A busy machine",
};

/** @type {Record<string, string[]>} */
const IDLE = {
  running: ["Measuring", "This takes a few seconds."],
  paused: ["Paused", "Every role idles until the run is resumed."],
  finishing: ["Finishing", "The last weights are being gated and rated."],
  finished: ["Finished", "The run has ended. spar train takes it further."],
  stopped: ["Stopped", "The run is not training. spar train resumes it."],
};

/** @param {Status} status */
export function bottleneckCard({ bottleneck: found, state, time }) {
  if (found) return verdict("Bottleneck", found.limit === "blocked" ? "bad" : "", [LIMITS[found.limit]], found.text);
  const [headline, detail] = state === "running" && !time ? ["Unknown", "Only the run's own server sees its workers."] : IDLE[state];
  return verdict("Bottleneck", "", [headline], detail);
}
