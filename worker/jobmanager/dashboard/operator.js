// The selected operator: what it does, its load over time, and how evenly its subtasks share that.

import { Chart } from "./chart.js";
import { byId, html, show } from "./dom.js";
import { compact, count, duration, eventTime, operatorName, percent, plural } from "./format.js";
import { MILLISECONDS, ROWS, SHARE } from "./units.js";
import { badge, gauge, table } from "./widgets.js";

/** The busiest subtask may take this many times the mean before it is pointed out. */
const SKEWED = 1.5;

const rateChart = new Chart("rate-chart", ROWS);
const timeChart = new Chart("time-chart", SHARE);
const lagChart = new Chart("lag-chart", MILLISECONDS);

/** @param {Operator} operator */
function skew({ kind, subtasks }) {
  const rates = subtasks.map((it) => (kind === "source" ? it.outRate : it.inRate));
  const most = Math.max(...rates);
  if (rates.length < 2 || most === 0) return undefined;
  const ratio = (most * rates.length) / rates.reduce((sum, rate) => sum + rate);
  const text = `Skew ${ratio.toFixed(1)}× the mean, in subtask ${subtasks[rates.indexOf(most)].subtask}`;
  return badge(text, ratio >= SKEWED ? "warn" : "plain");
}

/** @param {Operator} operator */
function subtaskTable({ subtasks }) {
  /** @type {(rate: "inRate" | "outRate") => (subtask: Subtask) => HTMLElement} */
  const compared = (rate) => {
    const most = Math.max(...subtasks.map((it) => it[rate]));
    return (it) => gauge(it[rate] / most, compact(it[rate]));
  };
  const lags = subtasks.flatMap((it) => (it.isIdle ? [] : (it.watermarkLagMs ?? [])));
  const [least, most] = [Math.min(...lags), Math.max(...lags)];
  /** @param {Subtask} it */
  const remark = (it) => {
    if (it.isIdle) return badge("Idle", "plain");
    if (it.watermarkMs === null) return lags.length > 0 && badge("No watermark", "warn");
    return it.watermarkLagMs === most && most - least > 10_000 && badge("Furthest behind", "warn");
  };
  return table(subtasks, (it) => it.subtask, "No subtask of this operator reports its load.", [
    ["Subtask", (it) => String(it.subtask)],
    ["TaskManager", (it) => it.taskManager],
    ["Rows in/s", compared("inRate")],
    ["Rows out/s", compared("outRate")],
    ["Busy", (it) => gauge(it.busy, percent(it.busy), "busy")],
    ["Backpressure", (it) => gauge(it.backpressure, percent(it.backpressure), "backpressure")],
    ["Watermark (UTC)", (it) => eventTime(it.watermarkMs)],
    ["Lag", (it) => duration(it.watermarkLagMs), "number"],
    ["Remark", remark],
  ]);
}

/**
 * @param {Job} job
 * @param {Series} series
 * @param {number} position
 */
export function showOperator(job, series, position) {
  const operator = job.operators.at(position);
  byId("operator").hidden = !operator;
  if (!operator) return;
  const facts = [
    operator.kind !== "source" && `${plural(operator.rowsIn, "row")} in`,
    operator.kind !== "sink" && `${plural(operator.rowsOut, "row")} out`,
    operator.backlog !== null && `backlog ${count(operator.backlog)}`,
    operator.hasState && `state ${operator.id}`,
  ];
  const title = html("h2", {}, operatorName(job, position));
  show(
    byId("operator-about"),
    html("div", { class: "heading" }, title, html("p", {}, facts.filter(Boolean).join(" · ")), skew(operator)),
    operator.detail && html("pre", {}, operator.detail),
  );
  const past = series.operators.at(position);
  const times = past ? series.timesMs : [];
  rateChart.show(times, { in: past?.inRate ?? [], out: past?.outRate ?? [] });
  timeChart.show(times, { busy: past?.busy ?? [], backpressure: past?.backpressure ?? [] });
  lagChart.show(times, { lag: past?.watermarkLagMs ?? [] });
  show(byId("subtasks"), subtaskTable(operator));
}
