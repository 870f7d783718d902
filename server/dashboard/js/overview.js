// How strong the model is, whether the run is healthy, what limits it, and its curves.

import { get, isLive } from "./api.js";
import { chart } from "./chart.js";
import { el, fill, note } from "./dom.js";
import { amount, compact, decimals, percent, span, whole } from "./format.js";
import { measureOf } from "./matches.js";
import { isSolo } from "./seats.js";

/** @typedef {import("./chart.js").Design & { suits?: (look: Look) => boolean }} Design A chart that may not suit every game. */

/** @param {string} head */
const loss = (head) => ({
  title: `${head} loss`,
  lines: () => ({ [`training/${head.toLowerCase()}`]: "training", [`validation/${head.toLowerCase()}`]: "validation" }),
  // A value loss on scores is often far below 0.01.
  format: compact,
});

/** @param {Curves} curves */
const devices = (curves) =>
  Object.fromEntries(Object.keys(curves).filter((name) => name.startsWith("busy/")).slice(0, 12).map((name) => [name, name.slice(5)]));

/** @type {Design} */
const RATING = {
  title: "Rating over time, with its 95% interval",
  lines: () => ({ "rating/elo": "Elo" }),
  band: ["rating/high", "rating/low"],
  format: whole,
  whenEmpty: "No champion has been rated yet. The first rating comes soon after the first promotion.",
};

/** @type {Design} It takes the rating's place in a game for one. */
const MEAN_RETURN = {
  ...RATING,
  title: "Mean return over time, with its 95% interval",
  lines: () => ({ "return/mean": "mean return" }),
  band: ["return/high", "return/low"],
  format: amount,
};

/** @type {Record<string, Design[]>} */
const SECTIONS = {
  Learning: [
    { title: "Exam mistakes", lines: () => ({ "exam/mistakes": "" }), format: percent, range: "zero", whenEmpty: "No champion has sat the exam yet.", suits: (look) => look.has_solver },
    loss("Policy"),
    loss("Value"),
    { ...loss("Ownership"), suits: (look) => look.has_pieces },
  ],
  "The latest games": [
    { title: "Length in moves", lines: () => ({ "games/length": "" }), format: compact, range: "zero" },
    { title: "Results", lines: () => ({ "games/first_player_wins": "first player wins", "games/draws": "draws" }), format: percent, range: "share", suits: (look) => !isSolo(look) },
    { title: "Mean return", lines: () => ({ "games/mean_return": "" }), format: amount, isOptional: true },
    { title: "Different openings", lines: () => ({ "games/opening_variety": "" }), format: percent, range: "share", suits: (look) => !isSolo(look) && !look.has_chance },
    { title: "Entropy of the search", lines: () => ({ "games/search_entropy": "" }), format: decimals, range: "zero" },
  ],
  Speed: [
    { title: "Work a second", lines: () => ({ "speed/evaluations": "evaluations", "speed/samples": "samples" }), format: compact, range: "zero" },
    { title: "Busy share of each device", lines: devices, format: percent, range: "share" },
    { title: "Reuse", lines: () => ({ "replay/reuse": "" }), format: decimals, range: "zero" },
    { title: "Batch fill", lines: () => ({ "batch/fill": "" }), format: percent, range: "share" },
    {
      title: "Queue wait in ms",
      lines: () => ({ "batch/queue_wait_ms": "" }),
      format: compact,
      range: "zero",
      whenEmpty: "No position has been sent to a server. Workers that run the network themselves never queue.",
    },
  ],
};

/**
 * @param {string} question
 * @param {string} tone
 * @param {Child[]} headline
 * @param {string[]} details
 */
const verdict = (question, tone, headline, ...details) =>
  el("section", { class: `card verdict ${tone}` }, el("h2", {}, question), el("p", { class: "headline" }, ...headline), ...details.map(note));

/** @type {(rated: Strength) => string} */
const beaten = ({ beats }) => (beats.length ? `Beats ${beats[beats.length - 1]}.` : "Beats nobody for certain yet.");

/** @param {Status} status */
function strength({ strength: rated }) {
  if (rated && rated.mean_return) {
    const method = `${span(rated.mean_return, amount)}: generation ${rated.generation}, at ${rated.simulations} simulations.`;
    return verdict("Strength", "", [amount(rated.mean_return.value), el("small", {}, " mean return")], beaten(rated), method);
  }
  if (!rated || !rated.elo) return verdict("Strength", "", ["Not rated yet"], "Champions are rated against fixed opponents, in a small share of the time, so the first rating may take a minute or two.");
  const hardest = rated.against.filter((versus) => versus.score).pop();
  const scores = hardest && hardest.score ? ` Scores ${decimals(hardest.score.value)} against ${hardest.name}, over ${hardest.games} games.` : "";
  const method = `${span(rated.elo, whole)} above random play: generation ${rated.generation}, at ${rated.simulations} simulations.`;
  return verdict("Strength", "", [whole(rated.elo.value), el("small", {}, " Elo")], beaten(rated) + scores, method);
}

/** @param {Status} status */
function health({ alarms, state, time }) {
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
function bottleneck({ bottleneck: found, state, time }) {
  if (found) return verdict("Bottleneck", found.limit === "blocked" ? "bad" : "", [LIMITS[found.limit]], found.text);
  const [headline, detail] = state === "running" && !time ? ["Unknown", "Only the run's own server sees its workers."] : IDLE[state];
  return verdict("Bottleneck", "", [headline], detail);
}

/** @param {Alarm} alarm */
const alarmCard = ({ kind, message, cause, next_step }) =>
  el("section", { class: "card alarm", "data-kind": kind }, el("b", {}, message), el("p", {}, el("i", {}, "Likely cause"), cause), el("p", {}, el("i", {}, "Next step"), next_step));

/** @param {Status} status */
function figures(status) {
  const counts = { Champion: status.champion, "Newest generation": status.generation, Games: status.games, Steps: status.step };
  const rates = isLive(status) ? { "Games a second": status.rates.games, "Evaluations a second": status.rates.evaluations } : {};
  const shown = Object.entries({ ...counts, ...rates }).map(([name, figure]) => [name, figure < 10 ? compact(figure) : whole(figure)]);
  if (status.reuse) shown.push(["Reuse", `${compact(status.reuse.achieved)} of ${compact(status.reuse.target)}`]);
  if (status.batch_fill && isLive(status)) shown.push(["Batch fill", percent(status.batch_fill)]);
  return shown.map(([name, text]) => el("div", {}, el("dt", {}, name), el("dd", {}, text)));
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function overviewView(look) {
  const [verdicts, alarms, counts] = [el("div", { class: "verdicts" }), el("div", { class: "stack" }), el("dl", { class: "card figures" })];
  const charts = [chart(isSolo(look) ? MEAN_RETURN : RATING)];
  const root = el("div", { class: "stack" }, verdicts, alarms, charts[0].root, counts);
  for (const [title, designs] of Object.entries(SECTIONS)) {
    const own = designs.filter(({ suits }) => !suits || suits(look)).map(chart);
    root.append(el("h2", { class: "section" }, title), el("div", { class: "charts" }, ...own.map((made) => made.root)));
    charts.push(...own);
  }
  let drawn = { seconds: -Infinity, signature: "" };

  /** @param {Status} status */
  async function update(status) {
    fill(verdicts, strength(status), health(status), bottleneck(status));
    fill(alarms, ...status.alarms.map(alarmCard));
    fill(counts, ...figures(status));
    // The curves move by about a pixel in this time.
    const isFresh = Math.abs(status.seconds - drawn.seconds) < Math.min(60, Math.max(3, status.seconds / 50));
    /** @type {RunEvent[]} */
    const events = await get("events?limit=30");
    const signature = JSON.stringify([status.state, status.strength, events[0]]);
    if (isFresh && signature === drawn.signature) return;
    /** @type {[{ series: Curves }, Ladder]} */
    const [{ series: curves }, ladder] = await Promise.all([get("history?limit=300"), get("ladder")]);
    const levels = ladder.opponents.flatMap((opponent) => {
      const level = measureOf(look).of(opponent);
      return level ? [{ name: opponent.name, value: level.value }] : [];
    });
    const marks = events.filter((event) => event.seconds > 0).reverse();
    charts.forEach((made) => made.show({ curves, marks, levels, end: Math.max(status.seconds, 10) }));
    drawn = { seconds: status.seconds, signature };
  }

  return { root, update };
}
