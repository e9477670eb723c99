// The Stories page: play a bot's stories, and see which checks hold.

import { decision } from "./controls.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { card, empty, heading, link, pill, text, timestamp } from "./ui.js";

const ABOUT = "The bot's tests. Playing one costs model calls, and changes and posts nothing.";
/** @type {Record<string, string | undefined>} */
const TONES = { passed: "good", failed: "bad", error: "bad", unreadable: "bad", running: "warn" };

/** @param {Page} page */
export async function storiesPage(page) {
  /** @param {Api.Story[]} stories */
  async function run(stories) {
    const names = stories.filter((one) => one.status !== "unreadable").map((one) => one.name);
    await page.send("POST", "/stories/run", { names });
    await page.update();
  }
  /** @param {Api.Story[]} stories */
  function draw(stories) {
    if (stories.length) return stories.map((story) => storyCard(story, () => run([story])));
    const review = link(page.link("review"), "Review");
    return card("", empty("No stories yet", "Save a turn as one under ", review, "."));
  }
  const load = () => page.get("/stories");
  const runAll = decision("Run all", async () => run(await load()), "primary");
  return [heading("Stories", ABOUT, runAll), await live(page, load, draw)];
}

/** @param {Api.Story} story @param {() => unknown} run */
function storyCard({ name, status, time, error, cost, steps }, run) {
  return h(
    "section.card",
    { "data-key": name, "aria-label": name },
    h(
      ".row",
      h("h2.text", name),
      pill(status, TONES[status]),
      timestamp(time),
      h("span.grow"),
      !["unreadable", "running"].includes(status) && decision("Run", run),
    ),
    error && h("p.error", error),
    steps.map(stepItem),
    cost && h("p.soft", cost),
  );
}

/** @param {Api.StoryStep} step */
function stepItem({ step, reply, checks }) {
  return h(
    ".item",
    text(step),
    reply === null ? h("p.soft", "No reply") : h(".bubble.self.text", { dir: "auto" }, reply),
    checks.map(({ kind, expected, status, detail }) => [
      h(".row", pill(status, TONES[status]), h("code.text", `${kind}: ${expected}`)),
      detail && h("pre.soft", detail),
    ]),
  );
}
