// The parts that several sections are made of.

import { html } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @type {(text: string, tone: Tone) => HTMLElement} */
export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

/** @type {Record<string, Tone>} */
const PHASES = { Running: "good", Finished: "good", Deploying: "warn", Restarting: "bad", Failed: "bad" };

/** @param {Summary} job */
export const phaseBadge = (job) => badge(job.phase, PHASES[job.phase] ?? "plain");

/** @type {(tone: Tone, title: string, text: string) => HTMLElement} */
export const notice = (tone, title, text) =>
  html("div", { class: `notice ${tone}` }, html("strong", {}, title), html("span", { class: "message" }, text));

/**
 * A bar, and the figure that it stands for.
 * @param {number} share
 * @param {string} text
 * @param {"busy" | "backpressure" | "amount"} kind
 */
export function gauge(share, text, kind = "amount") {
  const bar = html("progress", { class: kind, value: share > 0 ? Math.min(share, 1) : 0, "aria-hidden": "true" });
  return html("span", { class: "gauge" }, bar, html("span", {}, text));
}

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, style?: "number" | "message"]} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {string} ifEmpty
 * @param {Column<Row>[]} columns
 */
export function table(rows, key, ifEmpty, columns) {
  if (rows.length === 0) return html("p", { class: "empty" }, ifEmpty);
  const titles = columns.map(([title, , style]) => html("th", { scope: "col", class: style ?? false }, title));
  const lines = rows.map((row) => {
    const cells = columns.map(([, cell, style]) => html("td", { class: style ?? false }, cell(row)));
    return html("tr", { "data-key": key(row) }, ...cells);
  });
  return html("table", {}, html("thead", {}, html("tr", {}, ...titles)), html("tbody", {}, ...lines));
}
