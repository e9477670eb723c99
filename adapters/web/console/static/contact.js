// Asks Denizen for its state every few seconds, and says so on every page when it cannot.

import { listBots } from "./api.js";
import { messageOf } from "./controls.js";
import { fill, find, h } from "./dom.js";
import { timestamp } from "./ui.js";

const INTERVAL_MILLISECONDS = 3000;

export const contact = {
  /**
   * The bots, as last heard.
   * @type {Api.Bot[]}
   */
  bots: [],
  /** Why the last request failed, or "" if it did not. */
  problem: "",
};
/** @type {string | null} */
let lastHeard = null;
let asked = 0;
let answered = 0;

/** Asks for the bots' state, and shows or hides the warning. */
export async function checkContact() {
  const number = ++asked;
  const answer = await listBots().catch(messageOf);
  if (number < answered) return;
  answered = number;
  const problem = typeof answer === "string" ? answer : "";
  if (typeof answer !== "string") {
    contact.bots = answer;
    lastHeard = new Date().toISOString();
  }
  if (problem !== contact.problem) showProblem(problem);
  contact.problem = problem;
}

/** @param {string} problem */
function showProblem(problem) {
  const age = lastHeard && [" What you see is from ", timestamp(lastHeard), "."];
  fill(find("#contact"), problem && [h("strong", "Contact is lost. "), problem, age]);
  find("main").classList.toggle("stale", Boolean(problem));
}

/**
 * Repeats some work for as long as the window is in view, and at once when it comes back.
 * @param {() => Promise<void>} work
 */
export function keepPolling(work) {
  async function poll() {
    if (!document.hidden) await work().catch(reportError);
    setTimeout(poll, INTERVAL_MILLISECONDS);
  }
  setTimeout(poll, INTERVAL_MILLISECONDS);
  document.addEventListener("visibilitychange", () => document.hidden || work());
}
