// Figures as text. Times of day are in the browser's zone.

export const NONE = "–";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number} share */
export const percent = (share) => `${Math.round(Math.min(share, 1) * 100)}%`;

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${rounded.format(value / 1024 ** power)} ${units[power]}`;
}

/**
 * @param {number | null} ms
 * @returns {string}
 */
export function duration(ms) {
  if (ms === null) return NONE;
  if (ms < 0) return `−${duration(-ms)}`;
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const minutes = Math.floor(ms / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${count(Math.floor(hours / 24))} d ${hours % 24} h`;
}

/** @param {number} ms */
export const timeOfDay = (ms) => new Date(ms).toLocaleTimeString("sv");

/**
 * Swedish is the locale that writes `2026-01-31 23:59:59`.
 * @param {number} ms
 */
export const dateTime = (ms) => new Date(ms).toLocaleString("sv");

/**
 * In UTC, which shows a TIMESTAMP as the job's rows have it.
 * @param {number | null} ms
 */
export const eventTime = (ms) => (ms === null ? NONE : new Date(ms).toLocaleString("sv", { timeZone: "UTC" }));

/** @type {(job: Job, position: number) => string} As the plan calls it. */
export const operatorName = (job, position) => `#${position} ${job.operators[position].name}`;
