// A chart over time, which follows its element's width and the colour scheme.

import { byId } from "./dom.js";
import { NONE, timeOfDay } from "./format.js";
import uPlot from "./vendor/uPlot.esm.js";

const HEIGHT = 140;
const COLOURS = ["--blue", "--orange", "--green", "--purple", "--red", "--muted"];
const FONT = "11px system-ui, sans-serif";

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** @type {(first?: number, last?: number) => [number, number]} Wide enough for ticks that differ in their seconds. */
const span = (first = 0, last = 0) => [Math.min(first, last - 20_000), last];

/**
 * @typedef {object} Unit
 * @property {(value: number) => string} format
 * @property {number} [top] The least that the axis reaches.
 * @property {number[]} [steps] Those that the axis may have between its ticks.
 */

export class Chart {
  #element;
  #unit;
  /** @type {uPlot | undefined} */
  #plot;
  /** @type {string[]} */
  #labels = [];

  /**
   * @param {string} id
   * @param {Unit} unit
   */
  constructor(id, unit) {
    this.#element = byId(id);
    this.#unit = unit;
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(this.#element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      if (this.#plot) this.#rebuild(this.#plot.data);
    });
  }

  /**
   * @param {number[]} timesMs
   * @param {Record<string, Values>} lines By label.
   */
  show(timesMs, lines) {
    const labels = Object.keys(lines);
    /** @type {uPlot.AlignedData} */
    const data = [timesMs, ...Object.values(lines)];
    const hasValue = (/** @type {Values} */ values) => values.some((value) => value !== null);
    this.#element.classList.toggle("blank", !Object.values(lines).some(hasValue));
    if (this.#plot && labels.join("\n") === this.#labels.join("\n")) {
      this.#plot.setData(data);
    } else {
      this.#labels = labels;
      this.#rebuild(data);
    }
  }

  #size() {
    return { width: this.#element.clientWidth, height: HEIGHT };
  }

  /** @param {uPlot.AlignedData} data */
  #rebuild(data) {
    const { format, top = 1, steps } = this.#unit;
    const axis = { stroke: colour("--muted"), font: FONT, ticks: { show: false }, grid: { show: false } };
    const grid = { stroke: colour("--line"), width: 1 };
    /** @type {(text: (value: number) => string) => uPlot.Series.Value} That under the cursor, or else the latest. */
    const legend = (text) => (plot, value, line, point) => {
      const shown = point === null ? plot.data[line]?.[plot.data[0].length - 1] : value;
      return typeof shown === "number" ? text(shown) : NONE;
    };
    const lines = this.#labels.map((label, index) => ({
      label,
      stroke: colour(COLOURS[index % COLOURS.length]),
      width: 1.75,
      dash: index % 2 ? [5, 3] : [],
      points: { size: 4, space: 24 },
      value: legend(format),
    }));
    /** @type {uPlot.Options} */
    const options = {
      ...this.#size(),
      ms: 1,
      padding: [8, 26, 0, 0],
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { range: ({ data: [times] }) => span(times[0], times[times.length - 1]) },
        y: { range: (_, least, most) => [Math.min(least, 0), Math.max(most * 1.1, top * 1.1)] },
      },
      axes: [
        { ...axis, size: 24, space: 80, values: (_, ticks) => ticks.map(timeOfDay) },
        { ...axis, grid, size: 68, space: 18, incrs: steps, values: (_, ticks) => ticks.map(format) },
      ],
      series: [{ label: "at", value: legend(timeOfDay) }, ...lines],
    };
    this.#plot?.destroy();
    this.#plot = new uPlot(options, data, this.#element);
  }
}
