// The page of one job, live or from its archive.

import { showCheckpoints } from "./checkpoints.js";
import { byId, show } from "./dom.js";
import { showEvents } from "./events.js";
import { showFindings } from "./findings.js";
import { reveal, showGraph } from "./graph.js";
import { showHeader } from "./header.js";
import { showOperator } from "./operator.js";
import { poll } from "./poll.js";
import { showTaskManagers } from "./task-managers.js";
import { stalls } from "./watermarks.js";

const isArchive = /\/jobs\/[0-9a-f]{16}\/$/.test(location.pathname);

/** @type {{ job: Job, series: Series } | undefined} */
let latest;
/** A position among the operators. It follows the bottleneck until the user makes a choice. */
let selected = 0;
let isChosen = false;

/**
 * @param {Job} job
 * @param {Series} series
 */
function draw(job, series) {
  const stalled = stalls(job, series);
  byId("overview").hidden = false;
  showHeader(job, isArchive);
  showFindings(job, stalled);
  showGraph(job, stalled, selected);
  showOperator(job, series, selected);
  showCheckpoints(job);
  showEvents(job);
  showTaskManagers(job, series);
  byId("script").hidden = job.sql === null;
  show(byId("sql"), job.sql);
  show(byId("plan"), job.plan);
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("[data-operator]");
  if (!button || !latest) return;
  selected = Number(button.getAttribute("data-operator"));
  isChosen = true;
  draw(latest.job, latest.series);
  reveal(selected);
});

const server = isArchive ? "The history server" : "The JobManager";
poll(server, ["api/job", "api/series"], 2000, (/** @type {Job} */ job, /** @type {Series} */ series) => {
  // After an upgrade, the same address serves another graph.
  if (latest?.job.plan !== job.plan) [selected, isChosen] = [0, false];
  if (!isChosen) selected = job.bottleneck ?? selected;
  const isFirst = !latest;
  latest = { job, series };
  draw(job, series);
  if (isFirst) {
    reveal(selected);
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
  }
  return job.hasEnded || isArchive ? "done" : "again";
});
