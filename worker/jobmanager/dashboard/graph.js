// The job graph, with each operator's load. It is laid out once for each plan, and then only its figures change.

import { byId, html, show, svg } from "./dom.js";
import { compact, duration, NONE, operatorName, percent } from "./format.js";
import { arrange } from "./layout.js";
import { badge, gauge } from "./widgets.js";

const viewport = byId("graph");
/** @type {string | undefined} */
let drawnPlan;
/** @type {HTMLElement[]} By position. */
let buttons = [];

/** @type {(element: HTMLElement, box: import("./layout.js").Box) => HTMLElement} */
function placed(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return element;
}

/** @param {Operator[]} operators */
function build(operators) {
  const { size, stages, nodes, edges } = arrange(operators);
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  const lines = svg(
    "svg",
    { width: size.width, height: size.height, "aria-hidden": "true" },
    svg("marker", arrow, svg("path", { d: "M0,0 L8,4 L0,8 Z" })),
    ...edges.map(({ path }) => svg("path", { class: "edge", d: path, "marker-end": "url(#arrow)" })),
    ...edges.map(({ label }) => label && svg("text", { x: label.x, y: label.y }, label.text)),
  );
  const frames = stages.map((box, chain) => placed(html("div", { class: "stage" }, `Stage ${chain + 1}`), box));
  buttons = nodes.map((box, position) => placed(html("button", { class: "node", "data-operator": position }), box));
  viewport.replaceChildren(placed(html("div", { class: "canvas" }, ...frames, lines, ...buttons), size));
}

/** @type {(name: string, value: string, style?: string | false) => HTMLElement} */
const figure = (name, value, style = false) => html("span", { class: style }, `${name} `, html("b", {}, value));

/**
 * @param {Job} job
 * @param {Values} stalled
 * @param {number} selected
 */
export function showGraph(job, stalled, selected) {
  if (drawnPlan !== job.plan) {
    drawnPlan = job.plan;
    buttons = [];
    if (job.operators.length) build(job.operators);
    else viewport.replaceChildren(html("p", { class: "empty" }, "This job has no graph."));
  }
  job.operators.forEach((operator, position) => {
    const [button, isBottleneck, isStuck] = [buttons[position], position === job.bottleneck, !!stalled[position]];
    const ifKnown = (/** @type {string} */ text) => (operator.subtasks.length ? text : NONE);
    button.title = `${operator.name}\n${operator.detail}`;
    button.classList.toggle("bottleneck", isBottleneck);
    button.setAttribute("aria-pressed", String(position === selected));
    show(
      button,
      html("strong", { class: "name" }, operatorName(job, position)),
      html(
        "span",
        { class: "marks" },
        isBottleneck && badge("▲ Bottleneck", "warn"),
        isStuck && badge("Watermark stuck", "bad"),
      ),
      html(
        "span",
        { class: "figures" },
        operator.kind !== "source" && figure("in", ifKnown(`${compact(operator.inRate)}/s`)),
        operator.kind !== "sink" && figure("out", ifKnown(`${compact(operator.outRate)}/s`)),
        figure("lag", duration(operator.watermarkLagMs), "lag"),
      ),
      html("small", {}, "busy"),
      gauge(operator.busy, ifKnown(percent(operator.busy)), "busy"),
      html("small", {}, "backpressure"),
      gauge(operator.backpressure, ifKnown(percent(operator.backpressure)), "backpressure"),
    );
  });
}

/**
 * Scrolls the graph, and not the page, until an operator is in view.
 * @param {number} position
 */
export function reveal(position) {
  const [node, view] = [buttons[position]?.getBoundingClientRect(), viewport.getBoundingClientRect()];
  if (!node) return;
  if (node.left < view.left || node.right > view.right) {
    viewport.scrollLeft += (node.left + node.right - view.left - view.right) / 2;
  }
  if (node.top < view.top || node.bottom > view.bottom) {
    viewport.scrollTop += (node.top + node.bottom - view.top - view.bottom) / 2;
  }
}
