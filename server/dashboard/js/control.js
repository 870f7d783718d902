// Commands, settings, and the record of both.

import { command, get, isLive } from "./api.js";
import { attempt, button, card, el, fill, form, messageLine, note, table } from "./dom.js";
import { duration, whole } from "./format.js";

function commands() {
  const [runMessage, championMessage, champion] = [messageLine(), messageLine(), el("p", { class: "muted" })];
  /** @type {(label: string, name: string, line: HTMLElement, question?: string) => HTMLButtonElement} */
  const order = (label, name, line, question) => button(label, () => (!question || confirm(question)) && attempt(line, () => command(name)));
  const [pause, resume] = [order("Pause", "pause", runMessage), order("Resume", "resume", runMessage)];
  const stop = order("Stop", "stop", runMessage, "End the run? Its last weights are gated and rated, and then every role exits.");
  const generation = el("input", { type: "number", min: "0", required: "", "aria-label": "The generation to promote", placeholder: "Generation" });
  const training = el("input", { type: "checkbox" });
  const promote = () => attempt(championMessage, () => command("promote", { generation: generation.valueAsNumber, training: training.checked }));
  const rollBack = button("Roll back", () => confirm("Put back the champion before this one?") && attempt(championMessage, () => command("rollback", { training: training.checked })));
  const root = el(
    "div",
    { class: "pair needs-server" },
    card("The run", note("A pause saves the optimizer's steps and idles every role."), el("div", { class: "row" }, pause, resume, order("Checkpoint now", "checkpoint", runMessage), stop), runMessage),
    card("The champion", champion, form("row", promote, generation, el("button", {}, "Promote"), rollBack), el("label", {}, training, " Take training back to its weights too"), championMessage),
  );
  /** @param {Status} status */
  function show(status) {
    root.querySelectorAll("button").forEach((control) => (control.disabled = !isLive(status)));
    if (isLive(status)) (status.state === "paused" ? pause : resume).disabled = true;
    if (status.time && status.state === "finishing") stop.disabled = false;
    fill(champion, `Generation ${status.champion}. Self-play plays the one that you choose, until a candidate is not weaker.`);
  }
  return { root, show };
}

/** @param {Setting} setting */
function settingRow({ key, meaning, allowed, live }) {
  const [input, message, apply] = [el("input", { id: `setting-${key}`, spellcheck: "false", autocomplete: "off" }), messageLine(), el("button", {}, "Apply")];
  const offerToApply = () => (apply.hidden = input.value === input.defaultValue);
  const range = (allowed ? ` From ${allowed}.` : "") + (live ? "" : " It cannot change live.");
  async function change() {
    const succeeded = await attempt(message, () => command("set", { settings: { [key]: input.value } }));
    input.setAttribute("aria-invalid", String(!succeeded));
    if (succeeded) input.defaultValue = input.value;
    offerToApply();
  }
  const root = form("setting", change, el("label", { for: input.id }, el("code", {}, key), el("small", {}, meaning + range)), el("div", {}, el("div", { class: "row" }, input, apply), message));
  input.addEventListener("input", offerToApply);
  /** @type {(value: string, canChange: boolean) => void} */
  function show(value, canChange) {
    // What is being typed is left alone.
    if (input.value === input.defaultValue) input.value = value;
    [input.defaultValue, input.readOnly] = [value, !(live && canChange)];
    offerToApply();
  }
  return { root, show };
}

function settings() {
  /** @type {Map<string, ReturnType<typeof settingRow>>} */
  const rows = new Map();
  const [list, search] = [el("div", { class: "settings" }), el("input", { type: "search", "aria-label": "Find a setting", placeholder: "Find a setting" })];
  search.addEventListener("input", () => rows.forEach(({ root }) => (root.hidden = !(root.textContent || "").toLowerCase().includes(search.value.toLowerCase()))));
  /** @type {(all: Setting[], canChange: boolean) => void} */
  function show(all, canChange) {
    for (const setting of all.sort((a, b) => Number(b.live) - Number(a.live))) {
      const row = rows.get(setting.key) || settingRow(setting);
      if (!rows.has(setting.key)) list.append(row.root);
      rows.set(setting.key, row);
      row.show(setting.value, canChange);
    }
  }
  const about = el("p", { class: "muted needs-server" }, "A change is written to config.toml. The workers save, and join again to take it up.");
  return { root: card("Settings", about, search, list), show };
}

/** @returns {View} */
export function controlView() {
  const [orders, config, record] = [commands(), settings(), el("div", { class: "record" })];
  const idle = el("p", { class: "notice needs-server", hidden: "" }, "The run is not training, so nothing here can be changed.");
  const links = [el("a", { href: "api/v1/history.csv?limit=10000", download: "metrics.csv" }, "Curves as CSV"), el("a", { href: "metrics" }, "Prometheus"), el("a", { href: "api/v1/openapi.json" }, "OpenAPI")];

  /** @param {Status} status */
  async function update(status) {
    /** @type {[Setting[], RunEvent[]]} */
    const [all, events] = await Promise.all([get("settings"), get("events?limit=30")]);
    idle.hidden = isLive(status);
    orders.show(status);
    config.show(all, isLive(status));
    const rows = table(events, "Nothing has happened yet.", {
      What: ({ kind, text }) => el("span", { class: "prose" }, kind === "alarm" && el("span", { class: "pill bad" }, "alarm"), ` ${text}`),
      "#Time": (event) => duration(event.seconds),
      "#Step": (event) => whole(event.step),
      "#Date": (event) => new Date(event.created_ms).toLocaleString(),
    });
    fill(record, rows);
  }

  return { root: el("div", { class: "stack" }, idle, orders.root, card("Record", record), config.root, el("p", { class: "actions needs-server" }, ...links)), update };
}
