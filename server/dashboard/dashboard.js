// Polls the API and redraws the page. Whatever the server sends is inserted as text, never as markup.

const POLL_MS = 1000;
const CHART_HEIGHT = 190;
const RECENT_GENERATIONS = 30;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {number | null} count */
const whole = (count) => (count === null ? "–" : Math.round(count).toLocaleString());
/** @param {number | null | undefined} loss */
const decimals = (loss) => (typeof loss === "number" ? loss.toFixed(3) : "–");
/** @param {string} name */
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/**
 * @param {string} tag
 * @param {(string | Node)[]} children
 */
function element(tag, children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * @template Row
 * @param {string} id
 * @param {Row[]} rows
 * @param {string} whenEmpty
 * @param {Record<string, (row: Row) => string | Node>} columns
 */
function fillTable(id, rows, whenEmpty, columns) {
  const head = element("tr", Object.keys(columns).map((name) => element("th", [name])));
  const body = rows.map((row) => element("tr", Object.values(columns).map((cell) => element("td", [cell(row)]))));
  byId(id).replaceChildren(...(rows.length ? [head, ...body] : [element("tr", [element("td", [whenEmpty])])]));
}

/** @param {Head} head */
function lossChart(head) {
  const figure = byId(head);
  const axis = { stroke: colour("--muted"), grid: { stroke: colour("--line"), width: 1 }, ticks: { show: false } };
  /** @type {(plot: uPlot, loss: number | null) => string} */
  const value = (_plot, loss) => decimals(loss);
  const series = ["training", "validation"].map((label) => ({ label, stroke: colour(`--${label}`), value, points: { show: false } }));
  const options = {
    width: 280,
    height: CHART_HEIGHT,
    scales: { x: { time: false } },
    axes: [{ ...axis, size: 28 }, axis],
    series: [{ label: "step" }, ...series],
  };
  const plot = new uPlot(options, [[], [], []], figure);
  new ResizeObserver(([entry]) => plot.setSize({ width: entry.contentRect.width, height: CHART_HEIGHT })).observe(figure);
  return { head, plot };
}

const charts = [lossChart("policy"), lossChart("value"), lossChart("ownership")];

/**
 * @param {Losses | null} losses
 * @param {Head} head
 */
const lossOf = (losses, head) => (losses ? losses[head] : null);

/** @param {Status} status */
function showStatus(status) {
  const left = status.seconds_left && status.state !== "finished" ? `, ${whole(status.seconds_left)} s left` : "";
  document.title = `spar ${status.game}`;
  byId("game").textContent = status.game;
  byId("state").textContent = status.state + left;
  const figures = {
    Champion: status.champion,
    Elo: status.strength && status.strength.elo ? status.strength.elo.value : null,
    Generation: status.generation,
    Games: status.games,
    Steps: status.step,
    "Games/s": status.rates.games,
    "Evaluations/s": status.rates.evaluations,
    "Samples/s": status.rates.samples,
  };
  byId("figures").replaceChildren(
    ...Object.entries(figures).map(([name, figure]) => element("div", [element("dt", [name]), element("dd", [whole(figure)])])),
  );
  fillTable("workers", status.workers, "No worker is connected.", {
    Id: (worker) => String(worker.id),
    Role: (worker) => worker.role,
    Host: (worker) => worker.host,
    Device: (worker) => worker.device,
    "Evaluations/s": (worker) => whole(worker.rates.evaluations),
    "Samples/s": (worker) => whole(worker.rates.samples),
    "Last heard": (worker) => `${whole(worker.silent_seconds)} s ago`,
  });
}

/** @param {GenerationInfo} info */
function downloadLink(info) {
  const link = element("a", [info.model.slice(0, 10)]);
  link.setAttribute("href", `api/v1/models/${encodeURIComponent(info.model)}`);
  link.setAttribute("download", `generation-${info.generation}.safetensors`);
  return link;
}

/** @param {GenerationInfo[]} generations */
function showGenerations(generations) {
  const trained = generations.filter((info) => info.step > 0);
  for (const { head, plot } of charts) {
    plot.setData([
      trained.map((info) => info.step),
      trained.map((info) => lossOf(info.report.training, head)),
      trained.map((info) => lossOf(info.report.validation, head)),
    ]);
  }
  fillTable("generations", generations.slice(-RECENT_GENERATIONS).reverse(), "", {
    Generation: (info) => String(info.generation),
    Published: (info) => new Date(info.created_ms).toLocaleString(),
    Step: (info) => whole(info.step),
    Games: (info) => whole(info.games),
    "Policy loss": (info) => decimals(lossOf(info.report.training, "policy")),
    "Value loss": (info) => decimals(lossOf(info.report.training, "value")),
    Model: (info) => (info.pruned ? "pruned" : downloadLink(info)),
  });
}

/** @param {MatchInfo[]} matches */
function showMatches(matches) {
  /** @param {MatchInfo} match */
  const games = (match) => 2 * match.result.pairs.reduce((sum, count) => sum + count, 0);
  /** @param {MatchInfo} match */
  const points = (match) => match.result.pairs.reduce((sum, count, halves) => sum + (count * halves) / 2, 0);
  fillTable("matches", matches, "No match has finished yet.", {
    Candidate: (match) => String(match.candidate),
    Champion: (match) => String(match.champion),
    Score: (match) => decimals(games(match) ? points(match) / games(match) : null),
    Games: (match) => `${games(match)} (${match.result.distinct_games} distinct)`,
    Verdict: (match) => match.result.verdict,
  });
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(`api/v1/${path}`);
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

/** @param {number} shownGeneration The newest in the charts, or -1 to draw them afresh. */
async function refresh(shownGeneration) {
  let shown = -1;
  try {
    const [status, matches] = await Promise.all([get("status"), get("matches?limit=30")]);
    if (status.generation !== shownGeneration) showGenerations(await get("generations?limit=1000"));
    shown = status.generation;
    showMatches(matches);
    showStatus(status);
    byId("state").className = "";
  } catch (error) {
    byId("state").textContent = "the server is not answering; these figures are the last seen";
    byId("state").className = "gone";
    byId("state").title = String(error);
  }
  setTimeout(() => refresh(shown), POLL_MS);
}

refresh(-1);
