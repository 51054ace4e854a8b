// Keeps a page fresh, and says so when it cannot.
//
// Invariant: one round of requests runs at a time, and none while the page is hidden.

import { byId, show } from "./dom.js";
import { timeOfDay } from "./format.js";
import { notice } from "./widgets.js";

const PATIENCE_MS = 10_000;

/** The server's own words. */
class Refusal extends Error {}

/** @param {string} url */
async function load(url) {
  // The first listing reads every archive, and starts again if it is abandoned.
  const patience = url === "api/jobs" ? 60 * PATIENCE_MS : PATIENCE_MS;
  const response = await fetch(url, { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Refusal(`${url}: ${(await response.text()) || response.status}.`);
  return response.json();
}

/**
 * Hands `take` the JSON of all the URLs, again and again, until it returns "done".
 * @template {unknown[]} Answers
 * @param {string} server What to call it in a message.
 * @param {string[]} urls
 * @param {number} intervalMs
 * @param {(...answers: Answers) => "again" | "done"} take
 */
export async function poll(server, urls, intervalMs, take) {
  let age = "";
  for (;;) {
    const answers = await Promise.all(urls.map(load)).catch((error) => {
      const [title, cause] =
        error instanceof Refusal ? ["answers with an error", `${error.message} `] : ["cannot be reached", ""];
      show(byId("connection"), notice("bad", `${server} ${title}`, `${cause}${age}This page keeps trying.`));
    });
    document.body.classList.toggle("stale", !answers);
    if (answers) {
      age = `What you see is from ${timeOfDay(Date.now())}. `;
      show(byId("connection"));
      if (take(.../** @type {Answers} */ (answers)) === "done") return;
    }
    // A hidden page gets no frames.
    await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), intervalMs));
  }
}
