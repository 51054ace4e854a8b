// The history server's list of runs.

import { byId, html, show } from "./dom.js";
import { count, dateTime, duration } from "./format.js";
import { poll } from "./poll.js";
import { badge, phaseBadge, table } from "./widgets.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
/** @type {HistoryEntry[]} */
let runs = [];

/** @param {HistoryEntry} run */
function name(run) {
  if (run.error) return run.path;
  const link = html("a", { href: `jobs/${encodeURIComponent(run.id)}/`, title: run.path }, run.name || run.path);
  return html("span", {}, link, run.resource && html("small", {}, run.resource));
}

/** @param {HistoryEntry} run */
function phase(run) {
  if (run.error) return badge("Unreadable", "bad");
  return run.hasEnded ? phaseBadge(run) : badge(`Last seen ${run.phase.toLowerCase()}`, "plain");
}

function draw() {
  const wanted = filter.value.trim().toLowerCase();
  const shown = runs.filter((run) => [run.name, run.resource, run.phase].join(" ").toLowerCase().includes(wanted));
  const ifEmpty = runs.length ? "No run matches the filter." : "No job has left an archive below this URL yet.";
  const list = table(shown, (run) => run.id, ifEmpty, [
    ["Job", name, "message"],
    ["Phase", phase],
    ["Started", (run) => !run.error && dateTime(run.startedMs)],
    ["Ran for", (run) => !run.error && duration(run.nowMs - run.startedMs), "number"],
    ["Parallelism", (run) => !run.error && count(run.parallelism), "number"],
    ["Restarts", (run) => !run.error && count(run.restarts), "number"],
    ["Problem", (run) => run.error ?? run.problem?.message, "message"],
  ]);
  show(byId("runs"), list);
}

filter.addEventListener("input", draw);
poll("The history server", ["api/jobs"], 10_000, (/** @type {HistoryEntry[]} */ listed) => {
  runs = listed;
  draw();
  return "again";
});
