// The champion against itself, live.

import { get } from "./api.js";
import { el, fill, note } from "./dom.js";
import { replayWidget } from "./replay.js";
import { isSolo } from "./seats.js";
import { Timeline } from "./timeline.js";

const POLL_MS = 500;

/**
 * @param {Look} look
 * @returns {View}
 */
export function watchView(look) {
  const title = el("h2", {});
  const opening = look.has_chance ? "" : "Each game starts with a few random moves. ";
  const succession = look.is_general ? "A new champion takes over at once." : "The next begins with whoever is champion then.";
  const about = note(`${opening}${succession} These games are not trained on.`);
  const { root, show } = replayWidget(look, {}, el("section", { class: "card" }, title, about));
  const plays = isSolo(look) ? "plays" : "plays itself";
  let timeline = new Timeline(null);
  let shownNumber = 0;
  let [isFollowing, isFork] = [false, false];

  /** @type {(from: number) => Promise<{ generation: number, number: number, line: Line }>} */
  const fetchFrom = (from) => get(`exhibition?from=${from}`);

  async function draw() {
    let { generation, number, line } = await fetchFrom(timeline.length);
    if (number === shownNumber && line.length === timeline.length) return;
    // Another game has begun, or this one has gone further than the server remembers.
    if (number !== shownNumber || line.first !== timeline.length) {
      ({ generation, number, line } = await fetchFrom(0));
      timeline = new Timeline(null);
      shownNumber = number;
    }
    timeline.take(line);
    fill(title, generation || isFork ? `Generation ${generation} ${plays}` : `The untrained network ${plays}`);
    // The last position that has been searched, unless the game is over.
    let at = timeline.length;
    while (line.end.result === null && at > timeline.earliest && !timeline.opinions[at]) at -= 1;
    show({ timeline, at: timeline.opinions[at] ? at : timeline.length });
  }

  /** It ends when nobody is looking, or at a failure, which the page's next update then reports. */
  async function follow() {
    while (!root.hidden && !document.hidden) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      await draw();
    }
  }

  /** @param {Status} status */
  async function update(status) {
    isFork = Boolean(status.parent);
    if (isFollowing) return;
    await draw();
    isFollowing = true;
    const end = () => (isFollowing = false);
    follow().then(end, end);
  }

  return { root, update };
}
