// The parts of the API's JSON, and of uPlot, that the dashboard uses.

type Head = "policy" | "value" | "ownership";
type Losses = Record<Head, number>;
type Rates = { evaluations: number; games: number; samples: number };
type Report = { training: Losses | null; validation: Losses | null; learning_rate: number };
type WorkerInfo = { id: number; role: string; host: string; device: string; silent_seconds: number; rates: Rates };
type GenerationInfo = { generation: number; model: string; step: number; games: number; created_ms: number; report: Report; pruned: boolean };

interface MatchInfo {
  candidate: number;
  champion: number;
  result: { pairs: number[]; distinct_games: number; verdict: string };
}

interface Status {
  game: string;
  state: string;
  games: number;
  step: number;
  generation: number;
  champion: number;
  strength: { elo: { value: number } | null } | null;
  seconds_left: number | null;
  rates: Rates;
  workers: WorkerInfo[];
}

declare class uPlot {
  constructor(options: object, data: (number | null)[][], parent: HTMLElement);
  setData(data: (number | null)[][]): void;
  setSize(size: { width: number; height: number }): void;
}
