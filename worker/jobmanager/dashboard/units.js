// What the charts' axes measure.

import { bytes, compact, duration, percent } from "./format.js";

/** @import { Unit } from "./chart.js" */

/** @type {(unit: number, multiples: number[]) => number[]} */
const times = (unit, multiples) => multiples.map((multiple) => unit * multiple);

/** @type {Unit} */
export const ROWS = { format: compact };

/** @type {Unit} */
export const SHARE = { format: percent, steps: [0.25, 0.5] };

/** @type {Unit} */
export const BYTES = { format: bytes, top: 1024, steps: Array.from({ length: 50 }, (_, power) => 2 ** power) };

/** @type {Unit} */
export const MILLISECONDS = {
  format: (ms) => duration(ms).replace(/ 0 \w+$/, ""),
  top: 4,
  steps: [
    ...times(1, [1, 2, 5, 10, 20, 50, 100, 200, 500]),
    ...times(1000, [1, 2, 5, 10, 20, 60, 120, 300, 600, 1200]),
    ...times(3_600_000, [1, 2, 6, 12]),
    ...times(86_400_000, [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5, 1e6, 1e7]),
  ],
};
