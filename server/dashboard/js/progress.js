// The two charts of the champions' progress: their strength, and its gain for each doubling of time.

import { chart } from "./chart.js";
import { button, el, fill } from "./dom.js";
import { withSign } from "./format.js";
import { measureOf } from "./matches.js";
import { isSolo } from "./seats.js";

/** Unless the whole run is asked for, the charts show this share of it and what follows: five doublings of time. */
const RECENT_SHARE = 1 / 32;
/** The margin at each end of the time axis, as a ratio. */
const MARGIN = 1.06;

/** @typedef {{ generation: number, seconds: number, estimate: Estimate, lead: Estimate | null }} Champion */

/**
 * The rated champions, oldest first.
 * @param {Look} look
 * @param {Ladder} ladder
 * @returns {Champion[]}
 */
function championsOf(look, { generations }) {
  // A logarithmic axis has no place for 0, which is when a fork's first model was published.
  const first = generations.find(({ seconds }) => seconds > 0);
  const earliest = first ? first.seconds / 2 : 1;
  return generations.flatMap((rated) => {
    const estimate = measureOf(look).of(rated);
    return estimate ? [{ generation: rated.model.generation, seconds: Math.max(rated.seconds, earliest), estimate, lead: rated.lead }] : [];
  });
}

/**
 * Each champion's strength, within the interval of its lead over the reference champion. Until there is one, the
 * interval is that of the strength itself.
 * @param {Champion[]} champions
 * @returns {Curves}
 */
function strengthCurves(champions) {
  if (!champions.length) return {};
  const seconds = champions.map((champion) => champion.seconds);
  /** @param {keyof Estimate} part */
  const curve = (part) => ({ seconds, values: champions.map(({ estimate, lead }) => (lead ? estimate.value + lead[part] - lead.value : estimate[part])) });
  return { strength: curve("value"), high: curve("high"), low: curve("low") };
}

/**
 * The first champion to show, such that the recent part of the curve and the reference are in view.
 * @param {Champion[]} champions
 * @param {number} referenceSeconds
 */
function firstRecent(champions, referenceSeconds) {
  const start = Math.min(RECENT_SHARE * champions[champions.length - 1].seconds, referenceSeconds);
  return champions.find(({ seconds }) => seconds >= start) || champions[0];
}

/** @type {(look: Look, reference: Champion | undefined) => string} */
function explanation(look, reference) {
  if (!reference) return `The band is the 95% interval of the ${isSolo(look) ? "mean return" : "rating"}.`;
  return `The band is the 95% interval of each champion's gain over generation ${reference.generation} (ringed), so it has no width there.`;
}

/** @param {Look} look */
export function progressCharts(look) {
  const measure = measureOf(look);
  const unit = isSolo(look) ? "mean return" : "Elo";
  const strength = chart({
    title: `${isSolo(look) ? "Mean return" : "Rating"} over time`,
    lines: () => ({ strength: unit }),
    band: ["high", "low"],
    format: measure.format,
    hasLogTime: true,
    isLarge: true,
    whenEmpty: "No champion has been rated yet. The first rating comes soon after the first promotion.",
  });
  const gain = chart({
    title: "Gain for each doubling of time",
    lines: () => ({ "gain/per_doubling": unit }),
    band: ["gain/high", "gain/low"],
    format: withSign(measure.format),
    hasLogTime: true,
    range: "signed",
    whenEmpty: "A gain takes two rated champions.",
  });
  let showsAll = false;
  let redraw = () => {};
  const zoom = button("", toggleZoom, { class: "link" });
  const caption = el("span", {});
  const footer = el("p", { class: "muted caption", hidden: "" }, caption, " ", zoom);
  const gainFooter = el("p", { class: "muted caption", hidden: "" }, "With its 95% interval.");
  strength.root.append(footer);
  gain.root.append(gainFooter);

  function toggleZoom() {
    showsAll = !showsAll;
    redraw();
  }

  /**
   * @param {import("./chart.js").Scene} common What the other charts show.
   * @param {Status} status
   * @param {Ladder} ladder
   */
  function show(common, status, ladder) {
    redraw = () => show(common, status, ladder);
    const champions = championsOf(look, ladder);
    const since = status.strength && status.strength.gain && status.strength.gain.since;
    const reference = champions.find(({ generation, lead }) => lead && generation === since);
    const levels = ladder.opponents.flatMap((opponent) => {
      const level = measure.of(opponent);
      return level ? [{ name: opponent.name, value: level.value }] : [];
    });
    const scene = { ...common, levels, curves: { ...common.curves, ...strengthCurves(champions) } };
    footer.hidden = !champions.length;
    gainFooter.hidden = !("gain/per_doubling" in scene.curves);
    if (champions.length) {
      const recent = firstRecent(champions, reference ? reference.seconds : Infinity);
      const first = showsAll ? champions[0] : recent;
      const end = Math.max(status.seconds, champions[champions.length - 1].seconds);
      scene.logRange = [Math.min(first.seconds, end / 4) / MARGIN, end * MARGIN];
      scene.reference = reference ? { seconds: reference.seconds, value: reference.estimate.value } : null;
      zoom.hidden = recent === champions[0];
      fill(zoom, showsAll ? "Show the latest part" : "Show the whole run");
      fill(caption, `Time is logarithmic. ${explanation(look, reference)}`);
    }
    strength.show(scene);
    gain.show(scene);
  }

  return { root: el("div", { class: "progress" }, strength.root, gain.root), show };
}
