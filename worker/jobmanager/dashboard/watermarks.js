// Finds the watermarks that have stopped moving.

const STUCK_MS = 15_000;

/**
 * For each operator, how long its watermark has stood still, or `null` unless that is long enough to worry about.
 * The series limits how far back this can see.
 * @param {Job} job
 * @param {Series} series
 */
export function stalls(job, { timesMs, operators }) {
  return job.operators.map(({ watermarkMs }, position) => {
    const lags = operators[position]?.watermarkLagMs ?? [];
    let since = job.nowMs;
    for (let point = lags.length - 1; point >= 0 && watermarkMs !== null; point--) {
      const lag = lags[point];
      // A restart leaves a gap, after which the watermark may be where it was.
      if (lag === null) continue;
      if (timesMs[point] - lag !== watermarkMs) break;
      since = timesMs[point];
    }
    return job.nowMs - since >= STUCK_MS ? job.nowMs - since : null;
  });
}

/**
 * The position of the operator to look at first: where a stuck watermark starts, or else where the lag is greatest.
 * @param {Job} job
 * @param {Values} stalled
 */
export function laggard({ operators }, stalled) {
  const timed = [...operators.keys()].filter((position) => operators[position].watermarkMs !== null);
  const origins = timed.filter((it) => stalled[it] && !operators[it].inputs.some(({ from }) => stalled[from]));
  const lag = (/** @type {number} */ position) => operators[position].watermarkLagMs ?? 0;
  return (origins.length ? origins : timed).sort((a, b) => lag(b) - lag(a)).at(0);
}

/**
 * A subtask that has no watermark while others of its operator do, and so leaves the next operator without one.
 * @param {Job} job
 */
export function silentSubtask({ operators }) {
  const starved = operators.filter(({ watermarkMs, subtasks }) => watermarkMs === null && subtasks.length > 0);
  for (const { from } of starved.flatMap(({ inputs }) => inputs)) {
    const silent = operators[from].subtasks.find(({ watermarkMs, isIdle }) => watermarkMs === null && !isIdle);
    if (silent && operators[from].watermarkMs !== null) return { position: from, subtask: silent.subtask };
  }
  return undefined;
}
