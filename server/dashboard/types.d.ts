// The parts of the API's JSON, and of uPlot, that the dashboard uses.

type Estimate = { value: number; low: number; high: number };
type Tally = number[];
type Losses = { policy: number; value: number };
type Rates = { evaluations: number; games: number; samples: number; busy: number };
type WorkerInfo = { id: number; role: string; host: string; device: string; silent_seconds: number; rates: Rates };
type Alarm = { kind: string; message: string; cause: string; next_step: string };
type Versus = { name: string; games: number; score: Estimate | null };
type RunEvent = { kind: string; text: string; seconds: number; step: number; created_ms: number };
type Setting = { key: string; value: string; meaning: string; allowed: string | null; live: boolean };
type Curve = { seconds: number[]; values: number[] };
type Curves = Record<string, Curve>;
type Rated = { elo: Estimate | null; mean_return?: Estimate };
type Opponent = Rated & { name: string };
type Gain = { since: number; since_seconds: number; total: Estimate; per_doubling: Estimate };
type Outlook = { trend: string; text: string; advice: string | null };
type Upsets = { opponent: string; since: number; games: number; won: number };
type UpsetGame = { generation: number; opponent: string; seat: number; moves: number[] };
type Encounter = { players: string[]; pairs: Tally; spot_checks?: { pairs: Tally; upsets: number } };
type NetworkSize = { architecture: string; blocks: number; channels: number; weights: number };

interface Strength extends Rated {
  generation: number;
  seconds: number;
  margin_among_runs: number | null;
  gain: Gain | null;
  outlook: Outlook;
  upsets: Upsets[];
  simulations: number;
  beats: string[];
  against: Versus[];
}

interface Status {
  run: string;
  name: string;
  parent: object | null;
  game: string;
  state: string;
  seconds: number;
  games: number;
  step: number;
  reuse: { achieved: number; target: number } | null;
  generation: number;
  champion: number;
  network?: NetworkSize | null;
  simulations?: number | null;
  strength: Strength | null;
  seconds_left: number | null;
  rates: Rates;
  time: object | null;
  alarms: Alarm[];
  bottleneck: { limit: string; text: string } | null;
  devices: { host: string; device: string; busy: number }[];
  batch_fill: number | null;
  workers: WorkerInfo[];
}

interface MatchInfo {
  id: number;
  candidate: number;
  champion: number;
  score: Estimate;
  result: { pairs: Tally; distinct_games: number; llr: number; verdict: string; games?: number; mean_returns?: number[] };
}

interface LineageEntry extends Rated {
  generation: number;
  model: string;
  step: number;
  games: number;
  seconds: number;
  report: { training: Losses | null };
  pruned: boolean;
  gate: MatchInfo | null;
  promoted: boolean;
}

interface Ladder {
  generations: (Rated & { model: { generation: number }; seconds: number; lead: Estimate | null })[];
  opponents: Opponent[];
  encounters: Encounter[];
  upset_games: UpsetGame[];
}

type GameInfo = { index: number; worker: number | null; generation: number | null; moves: number; result: number; returns?: number[] };
type Seat = { name: string; colour: string };
type Move = { action: number; name: string; from: number | null; to: number | null; probability?: number };
type Cell = { piece?: number; count?: number; label?: string; colour?: string; territory?: number };
type Picture = { layout: string; cols: number | null; cells: Cell[]; dice: number[]; seat_notes: string[]; caption: string };
type Opinion = { value: number; returns: (number | null)[]; policy: { move: Move; share: number }[] };
type ReturnCurve = { moves: number[]; returns: number[] };
type Advice = { best: Move; opinion: Opinion; exact: boolean; simulations: number; move_returns: Record<number, number> };

interface Look {
  rows: number;
  cols: number;
  sides: string[];
  board: string;
  grid: string;
  seats: Seat[];
  is_general: boolean;
  has_pieces: boolean;
  has_chance: boolean;
  has_points: boolean;
  has_solver: boolean;
  is_zero_sum: boolean;
  is_win_draw_loss: boolean;
  return_bounds: number[] | null;
}

interface Board {
  squares: string;
  to_move: number;
  result: number | null;
  is_chance: boolean;
  returns?: number[];
  last_outcome?: Move;
  text?: string;
  picture?: Picture;
}

interface Line {
  turns: { board: Board; played: Move; opinion: Opinion | null }[];
  end: Board;
  legal: Move[];
  first: number;
  length: number;
  curves?: ReturnCurve[];
  adjudication?: number;
}

/** An arrangement of a board's cells on the page. */
interface Surface {
  root: HTMLElement;
  /** What goes into a cell. */
  paint(square: number, cell: Cell): HTMLElement[];
  /** What a screen reader calls a cell. */
  name(square: number): string;
  /** The cell that a key moves the focus to, if any. */
  step(square: number, key: string): number | null;
  /** Whether a click on one cell chooses a move that ends on another. */
  selects(square: number, target: number): boolean;
  /** Further classes for a cell. */
  classes?(square: number): string[];
  /** What a button shows for one of several moves between the same cells, if not its name. */
  choice?(move: Move, seat: number): Child;
  /** Only if the dice lie on the board. */
  showDice?(board: Board): void;
}

/** An opponent's strength, as a line across the large chart. */
type Level = { name: string; value: number };
/** The point on the large chart of the champion from which the gain is measured. */
type Reference = { seconds: number; value: number };

type Child = string | Node | null | false;

/** One tab of the page. It is built once, and updated while it is shown. */
interface View {
  root: HTMLElement;
  /** `argument` is what follows the view's name in the address. */
  update(status: Status, argument: string): Promise<void> | void;
}

declare class uPlot {
  static join(tables: number[][][]): (number | null)[][];
  constructor(options: object, data: (number | null)[][], parent: HTMLElement);
  ctx: CanvasRenderingContext2D;
  bbox: { left: number; top: number; width: number; height: number };
  scales: Record<"x" | "y", { min: number; max: number }>;
  cursor: { idx: number | null; left: number };
  data: (number | null)[][];
  valToPos(value: number, scale: string, inCanvasPixels?: boolean): number;
  setData(data: (number | null)[][]): void;
  setSize(size: { width: number; height: number }): void;
  redraw(): void;
  destroy(): void;
}
