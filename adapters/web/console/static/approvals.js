// The Approvals page: held replies and tool calls, and work that is parked or waiting.

import { button, pagedList } from "./controls.js";
import { h } from "./dom.js";
import { audiencePill, card, empty, heading, pill, text, timestamp } from "./ui.js";

const QUEUES = [
  {
    state: "held",
    title: "Held for your approval",
    accept: "Approve",
    decline: "Reject",
    whenEmpty: "Nothing needs your approval",
    advice: "To review each reply before it is posted, turn on approval under Bots.",
  },
  {
    state: "parked",
    title: "Parked",
    accept: "Retry",
    decline: "Drop",
    whenEmpty: "Nothing is parked",
    advice: "Work that keeps failing waits here, to be tried again or dropped.",
  },
  {
    state: "waiting",
    title: "Waiting",
    accept: "Retry",
    decline: "Drop",
    whenEmpty: "The queue is empty",
    advice: "Work waits here while a bot is paused, or its model or platform is down.",
  },
];
/** @typedef {(typeof QUEUES)[number]} Queue */

/** @param {Page} page */
export async function approvalsPage(page) {
  const about = "A rejected reply is never posted, and its turn is undone.";
  return [
    heading("Approvals", about, button("Refresh", page.refresh)),
    await Promise.all(QUEUES.map((queue) => queueCard(page, queue))),
  ];
}

/** @param {Page} page @param {Queue} queue */
async function queueCard(page, queue) {
  const jobs = await pagedList(
    (cursor) => page.get("/work", { state: queue.state, cursor }),
    (job) => jobItem(page, job, queue),
    empty(queue.whenEmpty, queue.advice),
  );
  return card(queue.title, jobs);
}

/** @param {Page} page @param {Api.Job} job @param {Queue} queue */
function jobItem(page, job, { accept, decline }) {
  /** @param {string} action */
  async function decide(action) {
    // With the call named, a second click cannot decide the job's next call.
    await page.send("POST", `/work/${job.id}/${action.toLowerCase()}`, null, { call: job.call_id });
    await page.refresh();
  }
  return h(
    ".item",
    h(
      ".row",
      pill(job.call ? "tool call" : job.kind),
      job.name && h("strong.text", job.name),
      h("span.soft", job.account ?? job.via),
      audiencePill(job.scope),
      timestamp(job.created),
      h("span.grow"),
      button(accept, () => decide(accept), "primary"),
      button(decline, () => decide(decline), "danger"),
    ),
    job.question && text(job.question),
    job.reply && h(".bubble.self.text", job.reply),
    job.call && h("pre", `${job.call.tool} ${JSON.stringify(job.call.arguments, null, 2)}`),
    job.reason && h("p.soft", job.reason),
  );
}
