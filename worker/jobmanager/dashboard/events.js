// What has happened to a job, latest first: its exceptions, recoveries and rescales.

import { byId, show } from "./dom.js";
import { bytes, count, dateTime, duration, NONE, percent } from "./format.js";
import { badge, gauge, table } from "./widgets.js";

/** @param {{ timeMs: number }} event */
const timeOf = ({ timeMs }) => timeMs;

/** @param {{ timeMs: number }} event */
const when = ({ timeMs }) => dateTime(timeMs);

/** @param {Job["recoveries"][number]} recovery */
function localShare({ localBytes, downloadedBytes }) {
  const share = localBytes / (localBytes + downloadedBytes);
  return Number.isNaN(share) ? NONE : gauge(share, percent(share));
}

/** @param {Job} job */
export function showEvents(job) {
  const exceptions = table(job.exceptions.toReversed(), timeOf, "Nothing has gone wrong.", [
    ["Last seen", when],
    ["Reason", (it) => badge(it.reason, "bad")],
    ["Times", (it) => count(it.count), "number"],
    ["Message", (it) => it.message, "message"],
  ]);
  const recoveries = table(job.recoveries.toReversed(), timeOf, "No state has been restored.", [
    ["Time", when],
    ["Local", (it) => bytes(it.localBytes), "number"],
    ["Downloaded", (it) => bytes(it.downloadedBytes), "number"],
    ["Found locally", localShare],
  ]);
  const rescales = table(job.rescales.toReversed(), timeOf, "The job has not been rescaled.", [
    ["Time", when],
    ["Parallelism", (it) => `${it.from} → ${it.to}`],
    ["Pause", (it) => duration(it.pauseMs), "number"],
    ["Why", (it) => it.reason, "message"],
  ]);
  show(byId("exceptions"), exceptions);
  show(byId("recoveries"), recoveries);
  show(byId("rescales"), rescales);
}
