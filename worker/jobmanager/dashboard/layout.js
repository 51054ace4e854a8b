// Where the parts of the graph go. dagre places the stages from left to right, and a stage is a column of operators.

import { Graph, layout } from "./vendor/dagre.esm.js";

/** @import { Point } from "./vendor/dagre.esm.js" */
/** @typedef {Point & { width: number, height: number }} Box Its point is the top left corner. */
/** @typedef {{ path: string, label?: Point & { text: string } }} Edge */

const NODE = { width: 272, height: 92 };
const PADDING = 14;
const TITLE = 26;
const GAP = 18;
const STAGE_WIDTH = NODE.width + 2 * PADDING;
/** Between the edges that end at one operator. */
const PORT_GAP = 16;

/**
 * The boxes of the stages by chain, those of the operators by position, and the edges between them.
 * @param {Operator[]} operators
 */
export function arrange(operators) {
  /** @type {number[]} */
  const sizes = [];
  const rows = operators.map(({ chain }) => {
    sizes[chain] = (sizes[chain] ?? 0) + 1;
    return sizes[chain] - 1;
  });
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: 92, nodesep: 20, marginx: 16, marginy: 16 });
  sizes.forEach((size, chain) => {
    graph.setNode(`${chain}`, { width: STAGE_WIDTH, height: TITLE + size * (NODE.height + GAP) - GAP + PADDING });
  });
  for (const { chain, inputs } of operators) {
    for (const { from } of inputs) {
      if (operators[from].chain !== chain) graph.setEdge(`${operators[from].chain}`, `${chain}`, {});
    }
  }
  layout(graph);

  const stages = sizes.map((_, chain) => {
    const { x, y, width, height } = graph.node(`${chain}`);
    return { x: x - width / 2, y: y - height / 2, width, height };
  });
  const nodes = operators.map(({ chain }, position) => ({
    x: stages[chain].x + PADDING,
    y: stages[chain].y + TITLE + rows[position] * (NODE.height + GAP),
    ...NODE,
  }));
  const edges = operators.flatMap(({ chain, inputs }, to) =>
    inputs
      .toSorted((a, b) => nodes[a.from].y - nodes[b.from].y)
      .map(({ from, partitioning }, port) => {
        if (operators[from].chain === chain) return within(nodes[from], nodes[to]);
        const spread = Math.min(PORT_GAP, NODE.height / inputs.length) * (port - (inputs.length - 1) / 2);
        const end = { x: nodes[to].x, y: nodes[to].y + NODE.height / 2 + spread };
        return between(nodes[from], graph.edge(`${operators[from].chain}`, `${chain}`).points, end, partitioning);
      }),
  );
  return { size: { x: 0, y: 0, ...graph.graph() }, stages, nodes, edges };
}

/** @type {(from: Box, to: Box) => Edge} Straight down to a neighbour, or else along the stage's margin. */
function within(from, to) {
  if (to.y - from.y < 2 * NODE.height) return { path: `M${from.x + 2 * PADDING},${from.y + NODE.height} V${to.y}` };
  return { path: `M${from.x},${from.y + NODE.height - GAP} h${-PADDING + 4} V${to.y + GAP} H${to.x}` };
}

/** @type {(from: Box, route: Point[], end: Point, text: string) => Edge} */
function between(from, route, end, text) {
  // Every second point of dagre's route is a free lane through a column of stages.
  const lanes = route.slice(1, -1).filter((_, index) => index % 2 === 1);
  const stretches = [
    ...lanes.map(({ x, y }) => ({ left: x - STAGE_WIDTH / 2, right: x + STAGE_WIDTH / 2, y })),
    { left: end.x - PADDING, right: end.x, y: end.y },
  ];
  const start = { x: from.x + NODE.width + PADDING, y: from.y + NODE.height / 2 };
  let [at, path] = [start, `M${start.x - PADDING},${start.y} H${start.x}`];
  for (const { left, right, y } of stretches) {
    const middle = (at.x + left) / 2;
    path += ` C${middle},${at.y} ${middle},${y} ${left},${y} H${right}`;
    at = { x: right, y };
  }
  return { path, label: { x: (start.x + stretches[0].left) / 2, y: (start.y + stretches[0].y) / 2, text } };
}
