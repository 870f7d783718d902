// The frame of the page: its header, the choice of view, and the loop that keeps both current.

import { Unreachable, command, get, isLive, isReport } from "./api.js";
import { controlView } from "./control.js";
import { byId, el, fill } from "./dom.js";
import { duration } from "./format.js";
import { gamesView } from "./games.js";
import { generationsView } from "./generations.js";
import { matchesView } from "./matches.js";
import { overviewView } from "./overview.js";
import { playView } from "./play.js";
import { setUpTheme } from "./theme.js";
import { watchView } from "./watch.js";
import { workersView } from "./workers.js";

const POLL_MS = 2000;

/** @type {{ title: string, make: (look: Look) => View, needsServer?: boolean }[]} */
const ALL_TABS = [
  { title: "Overview", make: overviewView },
  { title: "Generations", make: generationsView },
  { title: "Matches", make: matchesView },
  { title: "Workers", make: workersView, needsServer: true },
  { title: "Games", make: gamesView },
  { title: "Watch", make: watchView, needsServer: true },
  { title: "Play", make: playView, needsServer: true },
  { title: "Control", make: controlView },
];
const TABS = ALL_TABS.filter((tab) => !(isReport && tab.needsServer));

const [main, nav] = ["main", "nav"].map((tag) => /** @type {HTMLElement} */ (document.querySelector(tag)));
/** @type {Map<string, View>} */
const views = new Map();
/** @type {Status | null} */
let latest = null;
/** @type {Look | null} */
let look = null;
let refusal = { text: "", until: 0 };

/** @param {string} text */
function showNotice(text) {
  byId("notice").hidden = !text;
  fill(byId("notice"), text);
}

/**
 * @param {string} state
 * @param {string} tone
 */
function showState(state, tone) {
  fill(byId("state"), state);
  byId("state").className = `pill ${tone}`;
}

/** @param {Status} status */
function showHeader(status) {
  const alarms = status.alarms.length;
  document.title = `${alarms ? "⚠ " : ""}${status.name} · spar`;
  fill(byId("name"), status.name === status.game ? status.game : `${status.name} · ${status.game}`);
  showState(status.state, { running: "good", paused: "warn", finishing: "good" }[status.state] || "");
  fill(byId("alarm-count"), alarms === 1 ? "1 alarm" : `${alarms} alarms`);
  byId("alarm-count").hidden = !alarms;
  const left = status.seconds_left && status.state !== "finished" ? `, ${duration(status.seconds_left)} left` : "";
  fill(byId("clock"), duration(status.seconds) + left);
  fill(byId("pause"), status.state === "paused" ? "Resume" : "Pause");
  byId("pause").hidden = !isLive(status);
}

function showAbsence() {
  byId("pause").hidden = true;
  if (latest && ["finishing", "finished"].includes(latest.state)) {
    showState("ended", "");
    showNotice("Training is over, and the server has exited. To go on looking at the run, start spar dashboard --run DIR.");
  } else {
    showState("no server", "bad");
    showNotice("The server is not answering. These figures are the last seen, and the page goes on when it is back.");
  }
}

/** Shows the view that the address names. */
function route() {
  const [name, argument = ""] = location.hash.slice(1).split("/");
  const tab = TABS.find(({ title }) => title.toLowerCase() === name) || TABS[0];
  for (const link of nav.children) link.setAttribute("aria-current", link.textContent === tab.title ? "page" : "false");
  if (look && !views.has(tab.title)) {
    const view = tab.make(look);
    main.append(view.root);
    views.set(tab.title, view);
  }
  views.forEach((view, title) => (view.root.hidden = title !== tab.title));
  return { view: views.get(tab.title), argument };
}

async function update() {
  try {
    /** @type {[Status, Look]} */
    const [status, board] = await Promise.all([get("status"), look || get("board")]);
    if (latest && latest.run !== status.run) return location.reload();
    [latest, look] = [status, board];
    showHeader(status);
    const { view, argument } = route();
    if (view) await view.update(status, argument);
    if (view) view.root.dataset.ready = "true";
    showNotice(Date.now() < refusal.until ? refusal.text : "");
  } catch (error) {
    if (error instanceof Unreachable) return showAbsence();
    showNotice(error instanceof Error ? error.message : String(error));
    if (error instanceof TypeError) throw error;
  }
}

// One update at a time, so that an old answer never replaces a newer one.
let queue = Promise.resolve();
const enqueue = () => (queue = queue.then(update, update));

async function poll() {
  try {
    if (!document.hidden || !latest) await enqueue();
  } finally {
    if (!isReport) setTimeout(poll, POLL_MS);
  }
}

document.body.classList.toggle("report", isReport);
nav.append(...TABS.map(({ title }) => el("a", { href: `#${title.toLowerCase()}` }, title)));
setUpTheme();
addEventListener("hashchange", route);
["hashchange", "refresh", "visibilitychange"].forEach((event) => addEventListener(event, enqueue));
byId("pause").addEventListener("click", () =>
  command(latest && latest.state === "paused" ? "resume" : "pause").catch((error) => {
    refusal = { text: error.message, until: Date.now() + 5000 };
    showNotice(refusal.text);
  }),
);
route();
poll();
