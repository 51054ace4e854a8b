// The cards that answer the first questions: do rows flow, what is slow, does time move, do checkpoints complete?

import { byId, html, show } from "./dom.js";
import { bytes, compact, duration, operatorName, percent, plural } from "./format.js";
import { laggard } from "./watermarks.js";

/**
 * @typedef {object} Finding
 * @property {string} answer
 * @property {string} detail
 * @property {import("./widgets.js").Tone} [tone]
 * @property {number | string} [more] The position of an operator to select, or a link.
 */

/** A failure that is older is no longer news. */
const RECENT_MS = 600_000;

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
  const more = laggard(job, stalled);
  if (more === undefined) return { answer: "None", detail: "no operator has one" };
  const [lag, name] = [job.operators[more].watermarkLagMs ?? 0, operatorName(job, more)];
  const distance = `${duration(Math.abs(lag))} ${lag < 0 ? "ahead" : "behind"}`;
  if (!stalled[more]) return { answer: distance, detail: `at ${name}`, more };
  return { answer: `Stuck for ${duration(stalled[more])}`, detail: `at ${name}`, tone: "bad", more };
}

/** @type {(job: Job) => Finding} */
function checkpoint({ checkpoints, checkpointIntervalMs, nowMs }) {
  const last = checkpoints.at(-1);
  const settled = checkpoints.findLast(({ status }) => status !== "pending");
  if (settled?.status === "failed") {
    return { answer: `#${settled.id} failed`, detail: settled.failure ?? "", tone: "bad" };
  }
  if (last?.status === "pending" && nowMs - last.triggeredMs > Math.max(3 * checkpointIntervalMs, 10_000)) {
    return { answer: `#${last.id} is slow`, detail: `pending for ${duration(nowMs - last.triggeredMs)}`, tone: "warn" };
  }
  if (!settled) return { answer: "None yet", detail: `one is due every ${duration(checkpointIntervalMs)}` };
  return {
    answer: `${duration(Math.max(nowMs - settled.triggeredMs - settled.durationMs, 0))} ago`,
    detail: `#${settled.id} took ${duration(settled.durationMs)}, ${bytes(settled.totalBytes)}`,
  };
}

/** @type {(job: Job) => Finding} */
function failures({ restarts, exceptions, nowMs }) {
  const [answer, last] = [plural(restarts, "restart"), exceptions.at(-1)];
  if (!last) return { answer, detail: "no exception" };
  const age = nowMs - last.timeMs;
  return { answer, detail: `${last.reason}, ${duration(age)} ago`, tone: age < RECENT_MS ? "warn" : "plain" };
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
