// The Approvals page: held replies and tool calls, and work that is parked or waiting.

import { contact } from "./contact.js";
import { button, confirmFirst, decision } from "./controls.js";
import { h } from "./dom.js";
import { live, liveList } from "./live.js";
import {
  actions,
  audiencePill,
  card,
  empty,
  heading,
  personLink,
  pill,
  plural,
  text,
  timestamp,
} from "./ui.js";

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
/** @type {Record<string, string | undefined>} */
const KINDS = { reply: "message", post: "reply", context: "overheard", listen: "overheard" };
/** @typedef {(typeof QUEUES)[number]} Queue */

/** @param {Page} page */
export async function approvalsPage(page) {
  const about = "A rejected reply is never posted, and its turn is undone.";
  const scheduled = () => contact.bots.find((bot) => bot.name === page.bot.name)?.queue.scheduled;
  return [
    heading("Approvals", about),
    await Promise.all(QUEUES.map((queue) => queueCard(page, queue))),
    await live(page, scheduled, describeScheduled),
  ];
}

/** @param {number | undefined} size */
function describeScheduled(size) {
  if (!size) return null;
  const jobs = plural(size, "background job is", "background jobs are");
  return h("p.soft", `${jobs} scheduled besides: learning, summaries, digests and reflection.`);
}

/** @param {Page} page @param {Queue} queue */
async function queueCard(page, queue) {
  const jobs = await liveList(
    page,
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
    const route = `/work/${job.id}/${action.toLowerCase()}`;
    await page.send("POST", route, null, { call: job.call_id }).finally(page.update);
  }
  const confirmDecline = () =>
    confirmFirst(`${decline} this?`, whatIsLost(job, decline), `${decline} it`, () =>
      decide(decline),
    );
  return h(
    ".item",
    { "data-key": `${job.id} ${job.call_id}` },
    h(
      ".row",
      pill(job.call ? "tool call" : (KINDS[job.kind] ?? job.kind)),
      job.state === "paused" && pill("paused", "warn"),
      job.account ? personLink(page, job.account, job.name) : h("span.soft", job.via),
      job.room && h("span.soft", `in ${job.room}`),
      audiencePill(job.scope),
      timestamp(job.created),
      actions(
        decision(accept, () => decide(accept), "primary"),
        button(decline, confirmDecline, "danger"),
      ),
    ),
    job.question && text(job.question),
    job.reply && h(".bubble.self.unsent.text", { dir: "auto" }, job.reply),
    job.call && h("pre", `${job.call.tool} ${JSON.stringify(job.call.arguments, null, 2)}`),
    job.reason && h("p.soft", job.reason),
  );
}

/** @param {Api.Job} job @param {string} action */
function whatIsLost({ call, reply, question }, action) {
  if (call && action === "Reject")
    return `${call.tool} is not run, and the turn goes on without it.`;
  if (!reply) return question ? `“${question}” gets no answer.` : "This work is never done.";
  const undone = action === "Reject" ? ", and its turn is undone" : "";
  return `“${reply}” is never posted${undone}.`;
}
