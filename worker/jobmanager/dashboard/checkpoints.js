// The latest checkpoints: how long they took, and how much of the state each had to upload.

import { Chart } from "./chart.js";
import { byId, show } from "./dom.js";
import { bytes, count, dateTime, duration, NONE } from "./format.js";
import { BYTES, MILLISECONDS } from "./units.js";
import { badge, gauge, table } from "./widgets.js";

const TONES = /** @type {const} */ ({ pending: "plain", completed: "good", failed: "bad" });

const durationChart = new Chart("duration-chart", MILLISECONDS);
const sizeChart = new Chart("size-chart", BYTES);

/** @param {Job} job */
export function showCheckpoints(job) {
  const counts = `${count(job.completedCheckpoints)} completed · ${count(job.failedCheckpoints)} failed`;
  const schedule = job.checkpointIntervalMs ? `every ${duration(job.checkpointIntervalMs)}` : "one at the end";
  show(byId("checkpoint-counts"), `${counts} · ${schedule}`);

  const completed = job.checkpoints.filter(({ status }) => status === "completed");
  const column = (/** @type {"triggeredMs" | "durationMs" | "alignmentMs" | "totalBytes" | "uploadedBytes"} */ field) =>
    completed.map((it) => it[field]);
  durationChart.show(column("triggeredMs"), { duration: column("durationMs"), alignment: column("alignmentMs") });
  sizeChart.show(column("triggeredMs"), { total: column("totalBytes"), uploaded: column("uploadedBytes") });

  /** @type {(cell: (it: Checkpoint) => Node | string) => (it: Checkpoint) => Node | string} */
  const ifStored = (cell) => (it) => (it.status === "completed" ? cell(it) : NONE);
  const list = table(job.checkpoints.toReversed(), (it) => it.id, "No checkpoint has been triggered yet.", [
    ["Checkpoint", (it) => `#${it.id}`],
    ["Status", (it) => badge(it.status, TONES[it.status])],
    ["Triggered", (it) => dateTime(it.triggeredMs)],
    ["Duration", (it) => duration(it.status === "pending" ? job.nowMs - it.triggeredMs : it.durationMs), "number"],
    ["Alignment", (it) => duration(it.alignmentMs), "number"],
    ["Uploaded", ifStored((it) => gauge(it.uploadedBytes / it.totalBytes, bytes(it.uploadedBytes)))],
    ["Total size", ifStored((it) => bytes(it.totalBytes)), "number"],
    ["Failure", (it) => it.failure, "message"],
  ]);
  show(byId("checkpoint-list"), list);
}
