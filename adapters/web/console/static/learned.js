// The Memory page's digests and reflection: what the bot worked out in the background.

import { button, confirmFirst } from "./controls.js";
import { h } from "./dom.js";
import { showSources } from "./lines.js";
import { liveList } from "./live.js";
import { actions, audiencePill, card, diffLine, empty, pill, text, timestamp } from "./ui.js";

const ABOUT_REFLECTION =
  "Lines that the bot wrote on nobody's word: by reflecting on digests and notes, " +
  "or in a scheduled turn.";

/** @param {Page} page */
export async function digestsCard(page) {
  const digests = await liveList(
    page,
    (cursor) => page.get("/digests", { view: page.params.view, cursor }),
    (digest) => h(".item", text(digest.text), h(".row", audiencePill(digest.scope))),
    empty("No digests yet", "A room gets one after each day on which people said enough."),
  );
  return card("Digests", digests);
}

/** @param {Page} page */
export async function reflectionCard(page) {
  const changes = await liveList(
    page,
    (cursor) => page.get("/reflection", { view: page.params.view, cursor }),
    (line) => reflectedItem(page, line),
    empty("Reflection has changed nothing yet", "It begins once there are a few digests."),
  );
  return card("What reflection changed", h("p.soft", ABOUT_REFLECTION), changes);
}

/** @param {Page} page @param {Api.Reflected} line */
function reflectedItem(page, line) {
  const warning = `“${line.text}” is erased for good, and what it replaced comes back.`;
  const undo = () =>
    confirmFirst("Undo this change?", warning, "Undo it", async () => {
      await page.send("DELETE", `/reflection/${line.id}`);
      await page.update();
    });
  return h(
    ".item",
    { "data-key": line.id },
    h(
      ".row",
      h("h3", line.label),
      audiencePill(line.scope),
      timestamp(line.created),
      !line.current && pill("replaced since"),
      actions(
        button("Source", () => showSources(page, line), "quiet"),
        button("Undo", undo, "quiet"),
      ),
    ),
    line.replaced.map((old) => diffLine(`- ${old.text}`)),
    diffLine(`+ ${line.text}`),
  );
}
