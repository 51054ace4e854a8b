// The cards that answer the first questions: do rows flow, what is slow, does time move, do checkpoints complete?

import { byId, html, show } from "./dom.js";
import { bytes, compact, duration, operatorName, percent, plural, timeOfDay } from "./format.js";
import { laggard, silentSubtask } from "./watermarks.js";

/**
 * @typedef {object} Finding
 * @property {string} answer
 * @property {string} detail
 * @property {import("./widgets.js").Tone} [tone]
 * @property {number | string} [more] The position of an operator to select, or a link.
 */

/** A failure that is older is no longer news. */
const RECENT_MS = 600_000;

/** @type {(job: Job, timeMs: number) => string} */
const when = (job, timeMs) => (job.hasEnded ? timeOfDay(timeMs) : `${duration(Math.max(job.nowMs - timeMs, 0))} ago`);

/** @type {(job: Job) => Finding} */
function throughput({ operators }) {
  /** @type {(kind: string, rate: "inRate" | "outRate") => string} */
  const sum = (kind, rate) => compact(operators.reduce((all, it) => all + (it.kind === kind ? it[rate] : 0), 0));
  return { answer: `${sum("source", "outRate")} rows/s`, detail: `in, and ${sum("sink", "inRate")} rows/s out` };
}

/** @type {(job: Job) => Finding} */
function bottleneck(job) {
  if (job.bottleneck === null) {
    const isMeasured = job.operators.some(({ subtasks }) => subtasks.length);
    return { answer: "None", detail: isMeasured ? "no task is saturated" : "no task reports its load" };
  }
  const detail = `busy ${percent(job.operators[job.bottleneck].busy)} of the time`;
  return { answer: operatorName(job, job.bottleneck), detail, tone: "warn", more: job.bottleneck };
}

/** @type {(job: Job, stalled: Values) => Finding} */
function watermark(job, stalled) {
  const silent = silentSubtask(job);
  if (silent) {
    const detail = `by ${operatorName(job, silent.position)}, subtask ${silent.subtask}`;
    return { answer: "Held back", detail, tone: "warn", more: silent.position };
  }
  const more = laggard(job, stalled);
  if (more === undefined) return { answer: "None", detail: "no operator has one" };
  const [lag, name] = [job.operators[more].watermarkLagMs ?? 0, operatorName(job, more)];
  const distance = `${duration(Math.abs(lag))} ${lag < 0 ? "ahead" : "behind"}`;
  if (!stalled[more]) return { answer: distance, detail: `at ${name}`, more };
  return { answer: `Stuck for ${duration(stalled[more])}`, detail: `at ${name}`, tone: "bad", more };
}

/** @type {(job: Job) => Finding} */
function checkpoint(job) {
  const { checkpoints, checkpointIntervalMs, nowMs } = job;
  const last = checkpoints.at(-1);
  const settled = checkpoints.findLast(({ status }) => status !== "pending");
  if (settled?.status === "failed") {
    return { answer: `#${settled.id} failed`, detail: settled.failure ?? "", tone: "bad" };
  }
  if (last?.status === "pending" && nowMs - last.triggeredMs > Math.max(3 * checkpointIntervalMs, 10_000)) {
    return { answer: `#${last.id} is slow`, detail: `pending for ${duration(nowMs - last.triggeredMs)}`, tone: "warn" };
  }
  if (!settled && !checkpointIntervalMs) return { answer: "None", detail: "a batch job takes one, at its end" };
  if (!settled) return { answer: "None", detail: `the interval is ${duration(checkpointIntervalMs)}` };
  return {
    answer: when(job, settled.triggeredMs + settled.durationMs),
    detail: `#${settled.id} took ${duration(settled.durationMs)}, ${bytes(settled.totalBytes)}`,
  };
}

/** @type {(job: Job) => Finding} */
function failures(job) {
  const [answer, last] = [plural(job.restarts, "restart"), job.exceptions.at(-1)];
  if (!last) return { answer, detail: "no exception" };
  const tone = job.nowMs - last.timeMs < RECENT_MS ? "warn" : "plain";
  return { answer, detail: `${last.reason}, ${when(job, last.timeMs)}`, tone };
}

/** @type {(title: string, finding: Finding) => HTMLElement} */
function card(title, { answer, detail, tone = "plain", more }) {
  const isOperator = typeof more === "number";
  const target = { "data-operator": isOperator && more, href: typeof more === "string" && more };
  return html(
    isOperator ? "button" : more ? "a" : "div",
    { class: `finding ${tone}`, title: `${answer}: ${detail}`, ...target },
    html("small", {}, title),
    html("strong", {}, answer),
    html("span", {}, detail),
  );
}

/**
 * @param {Job} job
 * @param {Values} stalled
 */
export function showFindings(job, stalled) {
  show(
    byId("findings"),
    card("Throughput", throughput(job)),
    card("Bottleneck", bottleneck(job)),
    card("Watermark", watermark(job, stalled)),
    card("Last checkpoint", { ...checkpoint(job), more: "#checkpoints" }),
    card("Failures", { ...failures(job), more: "#events" }),
  );
}
