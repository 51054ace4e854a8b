// The TaskManagers, their slots and their memory.

import { Chart } from "./chart.js";
import { byId, show } from "./dom.js";
import { bytes, NONE, percent } from "./format.js";
import { BYTES } from "./units.js";
import { badge, gauge, table } from "./widgets.js";

const memoryChart = new Chart("memory-chart", BYTES);

/** @param {TaskManager} taskManager */
function shareOfLimit({ residentBytes, limitBytes }) {
  return limitBytes ? gauge(residentBytes / limitBytes, percent(residentBytes / limitBytes)) : NONE;
}

/**
 * @param {Job} job
 * @param {Series} series
 */
export function showTaskManagers(job, series) {
  memoryChart.show(series.timesMs, series.residentBytes);
  const sorted = job.taskManagers.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const list = table(sorted, (it) => it.name, "No TaskManager is registered.", [
    ["Name", (it) => it.name],
    ["Status", (it) => (it.isDraining ? badge("draining", "warn") : badge("active", "good"))],
    ["Slots in use", (it) => `${it.usedSlots} of ${it.slots}`, "number"],
    ["Resident", (it) => (it.residentBytes ? bytes(it.residentBytes) : NONE), "number"],
    ["Limit", (it) => (it.limitBytes ? bytes(it.limitBytes) : NONE), "number"],
    ["Share of the limit", shareOfLimit],
  ]);
  show(byId("task-manager-list"), list);
}
