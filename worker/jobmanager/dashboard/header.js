// Which job this is, its phase and its problem.

import { byId, html, show } from "./dom.js";
import { count, dateTime, duration, percent } from "./format.js";
import { gauge, notice, phaseBadge } from "./widgets.js";

/** @type {(name: string, value: import("./dom.js").Child) => HTMLElement} */
const fact = (name, value) => html("span", {}, `${name} `, html("b", {}, value));

/**
 * @param {Job} job
 * @param {boolean} isArchive
 */
export function showHeader(job, isArchive) {
  const isOver = job.hasEnded || isArchive;
  document.title = `${job.name} · ${job.phase} · weir`;
  show(
    byId("title"),
    isArchive && html("a", { href: "../../" }, "History"),
    html("h1", { title: job.name }, job.name),
    phaseBadge(job),
  );
  show(
    byId("facts"),
    job.resource && fact("StreamJob", job.resource),
    job.revision && fact("Revision", job.revision),
    fact("Started", dateTime(job.startedMs)),
    fact(isOver ? "Ran for" : "Up", duration(job.nowMs - job.startedMs)),
    fact("Parallelism", count(job.parallelism)),
    fact("Rows read", count(job.rowsRead)),
    fact("Late", count(job.lateRows)),
    fact("Malformed", count(job.malformedRecords)),
    job.progress !== null && fact("Input read", gauge(job.progress, percent(job.progress))),
  );
  const [title, when] = job.hasEnded
    ? ["This run has ended", "when it ended"]
    : ["This run had not ended", "when its JobManager last wrote the archive"];
  show(
    byId("notices"),
    job.problem && notice("bad", job.problem.reason, job.problem.message),
    isOver && notice("plain", title, `The figures are from ${dateTime(job.nowMs)}, ${when}.`),
  );
}
