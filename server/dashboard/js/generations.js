// The lineage: each generation, what the gate made of it, and its model.

import { command, get, isLive, isReport, refresh } from "./api.js";
import { attempt, button, card, el, fill, interval, messageLine, note, pager, table } from "./dom.js";
import { NONE, duration, whole } from "./format.js";
import { ABOUT_BADGES, gamesIn, matchScore, measureOf, verdictPill } from "./matches.js";

/** @param {LineageEntry} entry */
function evidence({ gate, generation, promoted }) {
  if (!gate) return el("span", { class: "muted" }, generation === 0 ? "the start" : promoted ? "promoted by hand" : "not gated");
  const against = ` against ${gate.champion}, ${gamesIn(gate)} games`;
  return el("span", {}, verdictPill(gate), " ", matchScore(gate), against);
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function generationsView(look) {
  const measure = measureOf(look);
  const [rows, message, pages] = [el("div", {}), messageLine(), pager(40, refresh)];
  const onlyGated = el("input", { type: "checkbox", checked: "" });
  onlyGated.addEventListener("change", () => {
    pages.jump(null);
    refresh();
  });
  const filter = el("label", { class: "row needs-server" }, onlyGated, "Only gated ones");
  const about = note(`Each is trained from the one before, and only some are gated. ${ABOUT_BADGES}`);
  const tools = el("div", { class: "row" }, filter, el("span", { class: "grow" }), pages.root);

  /**
   * @param {LineageEntry} entry
   * @param {Status} status
   */
  function actions({ generation, model, pruned }, status) {
    if (pruned) return el("span", { class: "muted" }, "pruned");
    const file = { href: `api/v1/models/${encodeURIComponent(model)}`, download: `generation-${generation}.safetensors` };
    const promote = () =>
      confirm(`Make generation ${generation} the champion, without a match?`) && attempt(message, () => command("promote", { generation }));
    const canPromote = isLive(status) && generation !== status.champion;
    const promotion = canPromote && button("Promote", promote, { class: "link", "aria-label": `Promote generation ${generation}` });
    return el("span", { class: "actions" }, el("a", file, "Download"), el("a", { href: `#play/${generation}` }, "Play"), promotion);
  }

  /** @param {Status} status */
  async function update(status) {
    /** @type {LineageEntry[]} */
    const entries = await get(`generations?gated=${onlyGated.checked}&${pages.query()}`);
    pages.show(entries.map((entry) => entry.generation));
    /** @type {Record<string, (entry: LineageEntry) => Child>} */
    const columns = {
      Generation: ({ generation, promoted }) =>
        el("span", { class: promoted ? "node crowned" : "node" }, `${generation} `, generation === status.champion && el("span", { class: "pill good" }, "champion")),
      Gate: evidence,
      [`#${measure.name}`]: (entry) => interval(measure.of(entry), measure.format),
      "#Time": (entry) => duration(entry.seconds),
      "#Steps": (entry) => whole(entry.step),
      "#Games": (entry) => whole(entry.games),
      "#Policy loss": ({ report }) => (report.training ? report.training.policy.toFixed(3) : NONE),
      ...(isReport ? {} : { Model: (entry) => actions(entry, status) }),
    };
    fill(rows, table(entries, "There is no older generation.", columns));
  }

  return { root: card(isReport ? "Gated generations" : "Generations", about, tools, message, rows), update };
}
