// The overview: its verdicts, alarms, figures and charts, and when each is refreshed.

import { get, isLive } from "./api.js";
import { chart } from "./chart.js";
import { el, fill } from "./dom.js";
import { compact, percent, whole } from "./format.js";
import { progressCharts } from "./progress.js";
import { SECTIONS } from "./sections.js";
import { bottleneckCard, healthCard, outlookCard, strengthCard } from "./verdicts.js";

/** @param {Alarm} alarm */
const alarmCard = ({ kind, message, cause, next_step }) =>
  el("section", { class: "card alarm", "data-kind": kind }, el("b", {}, message), el("p", {}, el("i", {}, "Likely cause"), cause), el("p", {}, el("i", {}, "Next step"), next_step));

/** @type {(name: string, ...value: Child[]) => HTMLElement} */
const figure = (name, ...value) => el("div", {}, el("dt", {}, name), el("dd", {}, ...value));

/** @param {NetworkSize} network */
const networkFigure = ({ architecture, blocks, channels, weights }) =>
  figure(
    "Network",
    blocks > 0 ? `${blocks}×${channels}` : "Your own",
    el("small", {}, `${architecture}, ${compact(weights)} weights`),
  );

/** @param {Status} status */
function figures(status) {
  const counts = { Champion: status.champion, "Newest generation": status.generation, Games: status.games, Steps: status.step };
  const rates = isLive(status) ? { "Games a second": status.rates.games, "Evaluations a second": status.rates.evaluations } : {};
  const shown = Object.entries({ ...counts, ...rates }).map(([name, count]) => figure(name, count < 10 ? compact(count) : whole(count)));
  if (status.reuse) shown.push(figure("Reuse", `${compact(status.reuse.achieved)} of ${compact(status.reuse.target)}`));
  if (status.batch_fill && isLive(status)) shown.push(figure("Batch fill", percent(status.batch_fill)));
  if (status.network) shown.push(networkFigure(status.network));
  if (status.simulations) shown.push(figure("Simulations", whole(status.simulations), el("small", {}, "a move, in self-play")));
  return shown;
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function overviewView(look) {
  const verdicts = el("div", { class: "verdicts" });
  const alarms = el("div", { class: "stack" });
  const counts = el("dl", { class: "card figures" });
  const progress = progressCharts(look);
  const root = el("div", { class: "stack" }, verdicts, alarms, progress.root, counts);
  const charts = Object.entries(SECTIONS).flatMap(([title, designs]) => {
    const own = designs.filter(({ suits }) => !suits || suits(look)).map(chart);
    root.append(el("h2", { class: "section" }, title), el("div", { class: "charts" }, ...own.map((made) => made.root)));
    return own;
  });
  let drawn = { seconds: -Infinity, signature: "" };
  /** @type {UpsetGame[]} */
  let upsetGames = [];

  /** @param {Status} status */
  function showVerdicts(status) {
    fill(verdicts, outlookCard(look, status), strengthCard(look, status, upsetGames), healthCard(status), bottleneckCard(status));
  }

  /** @param {Status} status */
  async function update(status) {
    showVerdicts(status);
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
    upsetGames = ladder.upset_games;
    showVerdicts(status);
    const end = Math.max(status.seconds, 10);
    const scene = { curves, events: events.filter((event) => event.seconds > 0), end, logRange: [1, end], levels: [], reference: null };
    progress.show(scene, status, ladder);
    charts.forEach((made) => made.show(scene));
    drawn = { seconds: status.seconds, signature };
  }

  return { root, update };
}
