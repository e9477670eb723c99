"""Time each page of the console in Chromium, on a large store.

    python -m benchmarks.console [--messages 600000] [--people 3000] [--screenshots FOLDER]

The people and their words are made up, and the model is a scripted stand-in. The messages go in
by bulk SQL and are not indexed: the embedder is a port of ours that refuses, which the indexer
keeps trying. It prints each page's median and worst seconds, and exits 1 if any took a second or
more.
"""

import argparse
import asyncio
import json
import os
import socket
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx

from denizen.core.memory import archive
from denizen.core.memory.rewriting import Author
from denizen.core.store.database import Database
from denizen.core.store.sqlite import FILE_NAME
from tests.adapters.web.console.browser import chromium, settled
from tests.adapters.web.serving import serving
from tests.site import Site
from tests.standins.model import ModelServer, call

LOADS = 3
WATCH = """
window.nextDrawing = () => new Promise((resolve) => new MutationObserver(
  () => requestAnimationFrame(() => resolve(performance.now()))
).observe(document, {subtree: true, attributeFilter: ["data-page"]}));
window.drawn = nextDrawing();
"""
MOVE = """async () => {
  const start = performance.now(), drawn = nextDrawing();
  location.hash += location.hash.includes("?") ? "&again" : "?again";
  return await drawn - start;
}"""
NAMES = ["Ada", "Bo", "Chidi", "Dara", "Emi", "Farid", "Gus", "Hana", "Ines", "Jun", "Kofi"]
TALK = [
    ("When should I sow broad beans?", "Late October, or February under cover."),
    ("My basil keeps wilting.", "Water it from below, and keep it out of the draught."),
    ("Is the seed swap still on?", "Yes: Saturday at ten, in the long shed."),
    ("Slugs got the hostas again.", "The third time this year! Did the wool pellets help?"),
    ("Who has the spare wheelbarrow?", "It was last seen by plot 14."),
    ("Can I prune the plum now?", "Wait for summer; winter cuts invite silver leaf."),
    ("First tomato of the year!", "A week earlier than your last one. Well done."),
]
CHAT = [
    ("I've just taken over plot 9. It's all clay.", "Has plot 9, on heavy clay.",
     "Welcome! Clay is rich once it opens up. Mulch it now and let the worms dig."),
    ("Keep this quiet: I'm growing a giant pumpkin for the show.",
     "Is secretly growing a giant pumpkin for the show.",
     "It stays between us. Start it indoors in April, and keep only one fruit."),
    ("I can only come on Sundays. Will that do?", "Gardens on Sundays only.",
     "For most things, yes. The pumpkin will want a drip line, though your clay holds water well."),
]  # fmt: skip
PAGES = [
    "overview", "chat", "context", "memory", "memory?view=public&tag=beans", "people",
    "people?q=kofi", "people?account=slack:U7", "traces", "traces?turn=turn:{last}", "approvals",
    "bots", "review", "review?item=turn:{last}", "memory?tab=reflection", "stories",
]  # fmt: skip
# Exchanges are spread unevenly over 180 days, and the first people say the most.
FILL = """
CREATE TEMP TABLE x AS
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {turns})
  SELECT i, 1 + (i * 7919 % {people}) * (i * 104729 % 1009) / 1008 AS p, i % 7 AS talk,
    datetime('now', (-180.0 * ({turns} - i) / {turns}
      + 0.45 * sin(900.0 * ({turns} - i) / {turns} / 6) - 0.002) || ' days') || '.000000' AS t
  FROM n;
INSERT INTO job (id, bot, kind, key, lane, via, state, room, account, conversation_id, payload,
    created, due, attempts, failures)
  SELECT i, 'moss', 'reply', 'in:slack:m' || i, p, 'slack', 'done', '', 'slack:U' || p, p, '{{}}',
    t, t, 1, 0 FROM x;
INSERT INTO turn (id, bot, kind, job_id, conversation_id, account, from_bot, time)
  SELECT i, 'moss', 'reply', i, p, 'slack:U' || p, 0, t FROM x;
INSERT INTO spend (bot, job_id, model, prompt_tokens, completion_tokens, cached_tokens, usd,
    seconds, time)
  SELECT 'moss', i, 'stand-in', 2400, 60, 0, 0.002, 1.4 + 0.3 * sin(i / 1300.0), t FROM x;
INSERT INTO entry (bot, kind, platform, ref, author, account, name, text, scope, time, details,
    conversation_id, place, turn_id)
  SELECT 'moss', 'message', 'slack', 'm' || i || '-' || side, iif(side, 'self', 'person'),
    a.key, iif(side, 'moss', a.name), words, c.scope, t, '{{}}', p, 2 * i + side, i
  FROM x CROSS JOIN talk USING (talk) CROSS JOIN conversation c ON c.id = p
    CROSS JOIN account a ON a.bot = 'moss' AND a.key = 'slack:U' || p;
INSERT INTO mood (bot, mood, intensity, time)
  SELECT 'moss', 'cheerful', 0.55 + 0.2 * sin(i / 1700.0) + i % 7 / 40.0, t FROM x
  WHERE i % 550 = 0;
"""


def fill(folder, messages, people):
    Database(folder).close()
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -400000")
        for n in range(1, people + 1):
            name = f"{NAMES[n % len(NAMES)]} {chr(65 + n % 26)}."
            account = (f"slack:U{n}", str(n), name, '["community:slack/T1"]')
            db.execute("INSERT INTO account VALUES ('moss', ?, ?, ?, '', NULL, ?, 1)", account)
            db.execute(
                "INSERT INTO conversation (id, bot, key, platform, room, audience, scope, narrowed,"
                " paused, length) VALUES (?, 'moss', ?, 'slack',"
                " 'general', 'community', 'community:slack/T1', 0, 0, 0)",
                (n, str(n)),
            )
        db.execute("CREATE TEMP TABLE talk (talk INTEGER, side, words, PRIMARY KEY (talk, side))")
        rows = [(n, side, pair[side]) for n, pair in enumerate(TALK) for side in (0, 1)]
        db.executemany("INSERT INTO talk VALUES (?, ?, ?)", rows)
        db.executescript(FILL.format(turns=messages // 2, people=people))
        return db.execute("SELECT count(*) FROM entry").fetchone()[0]


def add_passages(session):
    for n in range(100):
        tag = ["beans", "herbs", "events", "pests", "tools", "fruit", "tomatoes"][n % 7]
        passage = archive.Passage(f"Week {n}: {' '.join(TALK[n % 7])}", frozenset([tag]))
        archive.insert(
            session, "moss", passage, Author("community:slack/T1" if n % 3 else "public")
        )


async def converse(url, token, model):
    """Real turns, so that there are traces, learned lines and a held reply."""
    options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": 300}
    async with httpx.AsyncClient(base_url=f"{url}/api/bots", **options) as web:
        for text, fact, reply in CHAT:
            model.script(call("memory_insert", label="human", new_string=fact), reply)
            (await web.post("/moss/chat", json={"text": text})).raise_for_status()
        model.script(TALK[2][1])
        (await web.post("/sage/chat", json={"text": TALK[2][0]})).raise_for_status()


async def measure(page, url, route, screenshots):
    """By the browser's clock: a new document, and then a move to the page inside the console."""
    name, loads, moves = route.partition("?")[0], [], []
    address = f"#/{route}{'?bot=sage' * (name == 'approvals')}"
    for _ in range(LOADS):
        await page.goto("about:blank")
        await page.goto(f"{url}/{address}", wait_until="commit")
        loads.append(await page.evaluate("drawn"))
        moves.append(await page.evaluate(MOVE))
    await settled(page, name)
    if await page.get_by_role("alert").count():
        sys.exit(f"{route}: {await page.get_by_role('alert').inner_text()}")
    for scheme in ("dark", "light") if screenshots else ():
        await page.emulate_media(color_scheme=scheme)
        await page.screenshot(
            path=screenshots / f"{''.join(filter(str.isalpha, route))}-{scheme}.png"
        )
    times = {"load": loads, "move": moves}
    figures = {
        k: [round(f(v) / 1000, 2) for f in (statistics.median, max)] for k, v in times.items()
    }
    print(
        json.dumps({"page": route, **figures, "load average": round(os.getloadavg()[0], 1)}),
        flush=True,
    )
    return max(*loads, *moves)


async def run(site, port, options):
    embedder = {"name": "openai/none", "api_base": f"http://127.0.0.1:{port}", "api_key": "none"}
    site.configure({"price": {"input": 1, "output": 4}, "context_window": 8000}, embedder=embedder)
    site.write_bot(
        persona="I am Moss. I keep the memory of a made-up garden club.",
        policies="Never recommend a pesticide by brand.",
        blocks=[{"label": "lore", "description": "Running jokes", "value": "The gnome is Gerald."}],
    )
    site.write_bot("sage", approval=True)
    stored = fill(site.data, options.messages, options.people)
    size = {"width": 1280, "height": 860}
    async with serving(site) as (url, token, service):
        await service.runtime.db.write(add_passages)
        await converse(url, token, site.model)
        print(json.dumps({"messages": stored, "people": options.people}))
        async with chromium(url, token, viewport=size) as page:
            await page.add_init_script(WATCH)
            routes = [route.format(last=stored // 2 + len(CHAT)) for route in PAGES]
            worst = [await measure(page, url, route, options.screenshots) for route in routes]
    return max(worst) >= 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=600_000)
    parser.add_argument("--people", type=int, default=3000)
    parser.add_argument("--screenshots", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sys.exit(
            asyncio.run(run(Site(Path(folder) / "site", model), deaf.getsockname()[1], options))
        )


if __name__ == "__main__":
    main()
