import { button, card, empty, h, heading, paged, pill, text, when } from "./ui.js";

const STATES = [
  ["held", "Held for your approval", ["Approve", "Reject"], "Nothing needs your approval", "To review each reply before it is posted, turn on approval under Bots."],
  ["parked", "Parked", ["Retry", "Drop"], "Nothing is parked", "Work that keeps failing waits here, to be tried again or dropped."],
  ["waiting", "Waiting", ["Retry", "Drop"], "The queue is empty", "Work waits here while a bot is paused, or its model or platform is down."],
];

function item(at, job, [yes, no]) {
  const act = (label) => () => at.send("POST", `/work/${job.id}/${label.toLowerCase()}`).then(at.refresh);
  return h(".item",
    h(".row", pill(job.call ? "tool call" : job.kind), h("span.soft", job.account ?? job.via), when(job.created),
      h("span.grow"), button(yes, act(yes), "primary"), button(no, act(no), "danger")),
    job.message && text(job.message),
    job.reply && h(".bubble.self.text", job.reply),
    job.call && h("pre", `${job.call.tool} ${JSON.stringify(job.call.arguments, null, 2)}`),
    job.reason && h("p.soft", job.reason));
}

export async function approvals(at) {
  const lists = STATES.map(async ([state, title, acts, nothing, next]) =>
    card(title, await paged((cursor) => at.get("/work", { state, cursor }), (job) => item(at, job, acts), empty(nothing, next))));
  return [heading("Approvals", "A rejected reply is never posted, and its turn is undone.", button("Refresh", at.refresh)), await Promise.all(lists)];
}
