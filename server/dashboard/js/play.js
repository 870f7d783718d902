// Playing any generation, and having it analyse a game.

import { post } from "./api.js";
import { attempt, button, card, el, field, form, messageLine } from "./dom.js";
import { whole } from "./format.js";
import { Game } from "./game.js";
import { replayWidget } from "./replay.js";
import { isSolo } from "./seats.js";
import { PAGE, coalesced } from "./timeline.js";

/** @typedef {() => boolean} Still Whether a task is still the latest. */

const LEVELS = [
  { name: "Instinct: no search", simulations: 0, solver: false },
  { name: "Quick: 16 simulations", simulations: 16, solver: false },
  { name: "Steady: 100 simulations", simulations: 100, solver: false },
  { name: "Strong: 800, and the solver", simulations: 800, solver: true },
  { name: "Deep: up to two seconds", simulations: 100000, solver: true },
];
const ADVISER = { simulations: 400, solver: true };
/** @type {Record<string, string>} What may be pasted, by the kind of board. */
const FORMATS = { intersections: "SGF, or moves such as e5 c3 pass", chequered: "PGN, or moves such as e2e4 e7e5" };
/** The least time that each of the model's moves takes, so that it can be followed by eye. */
const PACES = [
  { name: "Slow", ms: 800 },
  { name: "Brisk", ms: 300 },
  { name: "At once", ms: 0 },
];

/** @type {(names: string[], chosen: number) => HTMLSelectElement} */
const menu = (names, chosen) => Object.assign(el("select", {}, ...names.map((name) => el("option", {}, name))), { selectedIndex: chosen });

/** @param {string} text */
function download(text) {
  const href = URL.createObjectURL(new Blob([`${text}\n`], { type: "text/plain" }));
  el("a", { href, download: "game.txt" }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Look} look
 * @returns {View}
 */
export function playView(look) {
  const everySeat = look.seats.length;
  const generation = el("input", { type: "number", min: "0", placeholder: "Champion" });
  const level = menu(LEVELS.map(({ name }) => (look.has_solver ? name : name.replace(", and the solver", " simulations"))), 2);
  const side = menu([...look.seats.map(({ name }) => name), everySeat === 2 ? "Both sides" : "Every seat"], 0);
  const pace = menu(PACES.map(({ name }) => name), look.has_chance && !isSolo(look) ? 0 : 1);
  const formats = FORMATS[look.grid] || (look.is_general ? "A transcript: the names of the moves, chance's among them" : "A transcript, GGF, PGN or SGF");
  const pasted = el("textarea", { rows: "3", required: "", spellcheck: "false", "aria-label": "A game to analyse", placeholder: formats });
  const message = messageLine();
  const pasteMessage = messageLine();
  /** @type {(label: string, task: (still: Still) => Promise<string | void>) => HTMLButtonElement} A button that also stops the model from playing on. */
  const taskButton = (label, task) =>
    button(label, () => {
      state.isPlayingOn = false;
      run(task);
    });
  const newButton = Object.assign(taskButton("New game", newGame), { className: "primary" });
  const undoButton = taskButton("Undo", undo);
  const hintButton = taskButton("Hint", hint);
  const analyseButton = taskButton("Analyse", analyse);
  const playOnButton = button("", togglePlayingOn);
  const retryButton = Object.assign(button("Try again", () => run(reply)), { hidden: true });
  const transcript = el("p", { class: "transcript" });
  const downloadButton = button("Download the transcript", () => attempt(message, async () => download(await game.transcript())), { class: "link" });
  const setUp = card(
    "Play",
    el("div", { class: "fields" }, field("Generation", generation), field("Strength", level), !isSolo(look) && field("You play", side), field("Pace", pace)),
    el("div", { class: "row" }, newButton, undoButton, hintButton, isSolo(look) && playOnButton, analyseButton, retryButton),
    message,
    transcript,
    el("div", {}, downloadButton),
  );
  const replay = replayWidget(look, { onSeek: coalesced(seek), onMove: (move) => run((still) => play(state.at, [move.action], still)) }, setUp);
  const paste = form("stack", analysePasted, pasted, el("div", { class: "row" }, el("button", {}, "Analyse it"), pasteMessage));
  const root = el("div", { class: "stack" }, replay.root, card("Analyse a game", paste));

  let game = new Game([]);
  const state = {
    at: 0,
    /** @type {Move[] | null} The legal moves at `at`, once they are known. */
    legal: null,
    /** Whether the policy is drawn in every position, or else in which one. */
    isAnalysed: false,
    hinted: -1,
    /** Once a game has been analysed, the person may try other moves for any seat, and other outcomes for chance. */
    isStudy: false,
    /** Whether the model has taken over a game for one. */
    isPlayingOn: false,
    isBusy: false,
  };
  let champion = 0;
  let latestTask = 0;
  /** @type {string | null} */
  let shownArgument = null;
  /** Where the tab keeps the game, so that it survives a reload. */
  let storageKey = "";
  /** @param {Board} board */
  const isOwnSeat = (board) => !board.is_chance && (state.isStudy || [everySeat, board.to_move].includes(side.selectedIndex));
  /** @param {Board} board */
  const isHuman = (board) => !state.isPlayingOn && (state.isStudy || isOwnSeat(board));

  /** The last position before this one in which the person moved, or which has not been fetched. Otherwise -1. */
  function lastDecision() {
    const { boards } = game.timeline;
    let at = state.at - 1;
    while (at >= 0 && boards[at] && !isOwnSeat(boards[at])) at -= 1;
    return at;
  }

  function draw() {
    const { timeline, actions } = game;
    const { at, isBusy, isAnalysed } = state;
    const board = timeline.boards[at];
    root.setAttribute("aria-busy", String(isBusy));
    if (!board) return;
    const legal = board.result !== null ? [] : !isBusy && isHuman(board) ? state.legal : null;
    replay.show({ timeline, at, legal, viewer: side.selectedIndex, hidePolicy: !isAnalysed && state.hinted !== at, markMistakes: isAnalysed });
    undoButton.disabled = lastDecision() < 0;
    hintButton.disabled = board.result !== null || board.is_chance;
    analyseButton.disabled = !actions.length;
    playOnButton.disabled = board.result !== null;
    playOnButton.textContent = state.isPlayingOn ? "Stop" : "Let it play on";
    downloadButton.hidden = actions.length <= PAGE;
    const names = downloadButton.hidden ? game.names() : "";
    if (transcript.textContent !== names) transcript.textContent = names;
    const saved = [actions, state.isStudy, generation.value, level.selectedIndex, side.selectedIndex, pace.selectedIndex];
    if (storageKey) sessionStorage.setItem(storageKey, JSON.stringify(saved));
  }

  function showEnd() {
    Object.assign(state, { at: game.actions.length, legal: game.legal, isAnalysed: false, hinted: -1 });
    draw();
  }

  /**
   * Does one task at a time. A task that has been overtaken by another finds out through `still`, and ends.
   * @param {(still: Still) => Promise<string | void>} task
   */
  async function run(task) {
    const own = ++latestTask;
    const still = () => own === latestTask;
    state.isBusy = retryButton.hidden = true;
    draw();
    const succeeded = await attempt(message, () => task(still));
    if (!still()) return;
    state.isBusy = false;
    retryButton.hidden = succeeded;
    draw();
  }

  /** @type {(at: number, effort: { simulations: number, solver: boolean }) => Promise<Advice>} */
  const think = (at, { simulations, solver }) =>
    post(`generations/${generation.value ? generation.valueAsNumber : champion}/think`, { moves: game.actions.slice(0, at), simulations, solver });

  /** @type {(kept: number, added: number[], still: Still) => Promise<void>} */
  async function advance(kept, added, still) {
    const before = game.actions;
    // Once the game has changed it must be shown, even if its earlier positions could not be fetched.
    await game.continueFrom(kept, added, still).finally(() => game.actions !== before && showEnd());
  }

  /** @type {(kept: number, added: number[], still: Still) => Promise<string | void>} */
  async function play(kept, added, still) {
    await advance(kept, added, still);
    return reply(still);
  }

  /**
   * The model's move at the end of the game, and the words for it.
   * @param {Still} still
   */
  async function decide(still) {
    if (look.is_general && game.legal.length === 1) return { move: game.legal[0], effort: "its only move" };
    const at = game.actions.length;
    const advice = await think(at, LEVELS[level.selectedIndex]);
    if (still()) game.timeline.opinions[at] = advice.opinion;
    return { move: advice.best, effort: advice.exact ? "with the result proved" : `after ${whole(advice.simulations)} simulations` };
  }

  /**
   * Plays until it is the person's turn.
   * @param {Still} still
   */
  async function reply(still) {
    let report = "";
    if (still() && (!game.end || (game.end.is_chance && !state.isStudy))) await advance(game.actions.length, [], still);
    while (still() && game.end.result === null && !isHuman(game.end)) {
      Object.assign(message, { textContent: "It is thinking…", className: "message" });
      const { ms } = PACES[pace.selectedIndex];
      const [{ move, effort }] = await Promise.all([decide(still), ms && new Promise((resolve) => setTimeout(resolve, ms))]);
      if (!still()) return;
      await advance(game.actions.length, [move.action], still);
      report = `It played ${move.name}, ${effort}.`;
    }
    if (still()) state.isPlayingOn = false;
    return report;
  }

  function togglePlayingOn() {
    state.isPlayingOn = !state.isPlayingOn;
    state.isStudy = false;
    run((still) => play(state.at, [], still));
  }

  /** @param {Still} still */
  function newGame(still) {
    state.isStudy = false;
    game.timeline.opinions = [];
    return play(0, [], still);
  }

  /** @param {Still} still */
  async function undo(still) {
    let at = lastDecision();
    while (still() && at >= 0 && !game.timeline.boards[at]) {
      await game.timeline.reach(at + 1);
      at = lastDecision();
    }
    if (still()) return at < 0 ? reply(still) : play(at, [], still);
  }

  /** @param {Still} still */
  async function hint(still) {
    const { at } = state;
    const advice = await think(at, ADVISER);
    if (!still()) return;
    game.timeline.opinions[at] = advice.opinion;
    state.hinted = at;
    await reply(still);
    return `It would play ${advice.best.name}${advice.exact ? ", and the solver has proved the result" : ""}.`;
  }

  /** @param {Still} still */
  async function analyse(still) {
    const { timeline } = game;
    timeline.opinions = [];
    state.isAnalysed = state.isStudy = true;
    let fewest = Infinity;
    for (let at = 0; at <= timeline.length; at += 1) {
      await timeline.reach(at);
      if (!still()) return;
      if (timeline.boards[at].is_chance || timeline.boards[at].result !== null) continue;
      const advice = await think(at, ADVISER);
      if (!still()) return;
      timeline.opinions[at] = advice.opinion;
      timeline.moveReturns[at] = advice.move_returns;
      if (!advice.exact) fewest = Math.min(fewest, advice.simulations);
      draw();
    }
    const hurry = fewest < ADVISER.simulations ? ` Some positions had time for only ${fewest} simulations.` : "";
    return `Analysed. Mistakes are marked ?!, ? and ??.${hurry}`;
  }

  function analysePasted() {
    attempt(pasteMessage, async () => {
      game = await Game.parse(pasted.value);
      state.isPlayingOn = false;
      showEnd();
      scrollTo(0, 0);
      run(analyse);
    });
  }

  /** @param {number} at */
  async function seek(at) {
    const { actions, timeline } = game;
    const isCurrent = () => game.actions === actions;
    // The page's next update reports a server that is away.
    await timeline.reach(at).catch(() => null);
    if (!isCurrent() || !timeline.boards[at]) return;
    Object.assign(state, { at, legal: null });
    draw();
    const legal = await game.legalAt(at).catch(() => null);
    if (!isCurrent()) return;
    state.legal = legal;
    draw();
  }

  side.addEventListener("change", () => {
    state.isStudy = false;
    run(reply);
  });
  generation.addEventListener("input", () => retryButton.hidden || (message.textContent = ""));
  // A link to a generation counts each time that it is followed.
  addEventListener("hashchange", () => shownArgument && (shownArgument = ""));

  /** @param {string} key */
  async function restore(key) {
    const saved = sessionStorage.getItem(key);
    const linked = generation.value;
    let actions = [];
    if (saved) [actions, state.isStudy, generation.value, level.selectedIndex, side.selectedIndex, pace.selectedIndex = pace.selectedIndex] = JSON.parse(saved);
    if (linked) generation.value = linked;
    game = new Game(actions);
    await game.continueFrom(actions.length, [], () => true);
    storageKey = key;
    showEnd();
    run(reply);
  }

  /** @type {View["update"]} */
  async function update(status, argument) {
    champion = status.champion;
    Object.assign(generation, { max: status.generation, placeholder: champion || status.parent ? `Champion: ${champion}` : "Untrained" });
    if (argument && argument !== shownArgument) generation.value = argument;
    if (shownArgument === null) await restore(`spar-game-${status.run}`);
    shownArgument = argument;
  }

  return { root, update };
}
