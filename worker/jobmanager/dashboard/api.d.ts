// The JSON of the HTTP API, as `src/monitor/report.rs` and `src/web/history.rs` define it.

interface Problem {
  reason: string;
  message: string;
}

interface Summary {
  name: string;
  resource: string | null;
  revision: string;
  phase: string;
  problem: Problem | null;
  startedMs: number;
  nowMs: number;
  hasEnded: boolean;
  parallelism: number;
  restarts: number;
}

interface HistoryEntry extends Summary {
  id: string;
  path: string;
  error: string | null;
}

interface Job extends Summary {
  sql: string | null;
  plan: string;
  checkpointIntervalMs: number;
  rowsRead: number;
  lateRows: number;
  malformedRecords: number;
  progress: number | null;
  bottleneck: number | null;
  operators: Operator[];
  completedCheckpoints: number;
  failedCheckpoints: number;
  checkpoints: Checkpoint[];
  recoveries: { timeMs: number; localBytes: number; downloadedBytes: number }[];
  rescales: { timeMs: number; from: number; to: number; pauseMs: number; reason: string }[];
  exceptions: (Problem & { timeMs: number; count: number })[];
  taskManagers: TaskManager[];
}

interface Load {
  inRate: number;
  outRate: number;
  busy: number;
  backpressure: number;
  watermarkMs: number | null;
  watermarkLagMs: number | null;
}

interface Operator extends Load {
  id: string;
  name: string;
  detail: string;
  kind: "source" | "operator" | "sink";
  chain: number;
  hasState: boolean;
  inputs: { from: number; partitioning: string }[];
  rowsIn: number;
  rowsOut: number;
  backlog: number | null;
  subtasks: Subtask[];
}

interface Subtask extends Load {
  subtask: number;
  taskManager: string;
  isIdle: boolean;
}

interface Checkpoint {
  id: number;
  status: "pending" | "completed" | "failed";
  triggeredMs: number;
  durationMs: number;
  alignmentMs: number;
  uploadedBytes: number;
  totalBytes: number;
  failure: string | null;
}

interface TaskManager {
  name: string;
  slots: number;
  usedSlots: number;
  isDraining: boolean;
  residentBytes: number;
  limitBytes: number;
}

type Values = (number | null)[];

interface Series {
  timesMs: number[];
  /** Empty until the first point. */
  operators: Record<"inRate" | "outRate" | "busy" | "backpressure" | "watermarkLagMs", Values>[];
  residentBytes: Record<string, Values>;
}
