"""Build a bot with a year behind it. Its stored vectors are blends of real ones, with noise."""

import asyncio
import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import insert, text
from sqlmodel import Session, col, select

from benchmarks.speed.chatter import Chatter
from denizen.adapters.terminal.importing import store_lines
from denizen.adapters.terminal.message_lines import MessageLines
from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.memory import rewriting, unlearned
from denizen.core.search import fulltext, vectors
from denizen.core.search.vectors import Vectors
from denizen.core.store.database import batches
from denizen.core.store.tables import Conversation, Entry, Vector, now
from tests.standins.model import KEY

BOT = "moss"
_REAL_VECTORS = 600
# What the turns behind those messages would have left. Every second message becomes a reply.
_TURNS = """
UPDATE entry SET author = 'self', name = bot WHERE place % 2 = 0;
INSERT INTO job (id, bot, kind, key, lane, via, state, room, account, conversation_id, payload,
    created, due, attempts, failures)
  SELECT id, bot, iif(author = 'self', 'post', 'reply'), 'message:bluesky:' || ref,
    'turn:' || conversation_id, 'bluesky', 'done', '', account, conversation_id, '{}',
    time, time, 0, 0 FROM entry;
INSERT INTO turn (id, bot, kind, job_id, conversation_id, account, from_bot, time)
  SELECT id, bot, 'reply', id, conversation_id, account, 0, time FROM entry WHERE author != 'self';
UPDATE entry SET turn_id = id - (author = 'self');
INSERT INTO spend (bot, job_id, model, prompt_tokens, completion_tokens, cached_tokens, usd,
    seconds, time) SELECT bot, job_id, 'stand-in', 2400, 60, 0, 0, 1, time FROM turn;
INSERT INTO outbox (bot, job_id, turn_id, key, platform, created, maybe_sent, receipt_id, receipt)
  SELECT bot, id, turn_id, ref, platform, time, 1, ref, '{}' FROM entry WHERE author = 'self';
INSERT INTO line (home, label, subject, heading, buried, text, position, scope, origin, created,
    conversation_id, turn_id)
  SELECT bot, iif(id % 3, 'human', 'emotion'), iif(id % 3, account, ''), 0, 0, substr(text, 1, 60),
    id, scope, 'learned', time, conversation_id, turn_id FROM entry
  WHERE author != 'self' AND id % 4 = 0;
INSERT INTO supersession (old_id, new_id) SELECT * FROM (
  SELECT id, lead(id, iif(label = 'human', 20, 1))
    OVER (PARTITION BY label, subject, scope ORDER BY id) AS heir FROM line WHERE origin = 'learned'
  ) WHERE heir IS NOT NULL;
INSERT INTO mood (bot, mood, intensity, time, turn_id)
  SELECT home, 'curious', 0.6, created, turn_id FROM line WHERE label = 'emotion'
"""
# What learning would have left. Half of the passages become notes, and 365 become digests.
_LEARNED = """
UPDATE spend SET kind = 'reply', account = (SELECT account FROM job WHERE id = spend.job_id);
UPDATE line SET (account, name, said) = (SELECT account, name, time FROM entry
  WHERE id = line.turn_id) WHERE origin = 'learned' AND said IS NULL;
INSERT INTO source (message_id, line_id, cited) SELECT turn_id, id, 1 FROM line
  WHERE origin = 'learned' AND id NOT IN (SELECT line_id FROM source WHERE line_id IS NOT NULL);
CREATE TEMP TABLE told AS SELECT p.id, m.id AS message_id, m.account, m.name, m.scope, m.time,
    m.conversation_id
  FROM (SELECT id, row_number() OVER () AS n FROM entry WHERE ref GLOB 'p-*') p
  JOIN entry m ON m.id = 10 * p.n WHERE m.kind = 'message' AND m.author = 'person';
UPDATE entry SET account = told.account, name = told.name, scope = told.scope, time = told.time,
    subject = told.account, conversation_id = told.conversation_id
  FROM told WHERE told.id = entry.id AND told.scope = entry.scope;
INSERT INTO source (message_id, passage_id, cited) SELECT message_id, id, 1 FROM told
  WHERE scope = 'public';
INSERT INTO tag SELECT id, 'note' FROM told WHERE scope = 'public';
CREATE TEMP TABLE day AS SELECT id,
    datetime('now', 'start of day', -row_number() OVER (ORDER BY id DESC) || ' days') AS starts
  FROM entry WHERE ref GLOB 'p-*' AND subject IS NULL ORDER BY id DESC LIMIT 365;
UPDATE entry SET account = NULL, time = day.starts || '.000000', conversation_id = :feed,
    text = 'Digest:' || char(10) || '- ' || text FROM day WHERE day.id = entry.id;
INSERT INTO tag SELECT id, 'digest' FROM day;
INSERT INTO digest (bot, room, conversation_id, starts, ends, done, entry_id)
  SELECT :bot, :room, :feed, starts || '.000000', datetime(starts, '1 day') || '.000000', 1, id
  FROM day WHERE true ON CONFLICT DO NOTHING;
INSERT INTO source (message_id, passage_id, cited) SELECT entry.id, day.id, 0 FROM day
  CROSS JOIN entry INDEXED BY ix_entry_time ON bot = :bot AND time >= starts
    AND time < datetime(starts, '1 day')
  WHERE author = 'person' AND scope = 'public';
INSERT INTO signal (bot, kind, message_id, reply_id, value, time)
  SELECT bot, iif(id % 3, 'unanswered', 'liked'), id - 1, id, '', time FROM entry
  WHERE kind = 'message' AND author = 'self' AND id % 20 = 0;
INSERT INTO happening (bot, kind, name, job_id, turn_id, time)
  SELECT bot, 'turn', kind, job_id, id, time FROM turn
"""


def configure(
    folder: Path, api_base: str = "http://127.0.0.1:1/v1", bot: Any = (), **keys: object
) -> Path:
    """The defaults, but for limits that a benchmark's pace would meet."""
    (folder / "bots").mkdir(parents=True, exist_ok=True)
    limits = {"turns_per_hour": 10**6, "exchanges": 10**6, "daily_tokens": 10**12}
    file = dict(bot, persona="I am Moss. I keep this community's memory.", limits=limits)
    (folder / "bots" / f"{BOT}.yaml").write_text(json.dumps(file))
    model = {"name": "openai/stand-in", "api_base": api_base, "api_key": KEY}
    settings = {"model": model | {"context_window": 16000}, "web": {"port": 0}}
    (folder / "denizen.yaml").write_text(json.dumps(settings | keys))
    return folder / "denizen.yaml"


def build(folder: Path, messages: int) -> None:
    """With a tenth as many passages. A folder that is built already is left as it is."""
    if not (folder / "built").exists():
        asyncio.run(_build(folder, messages))
        (folder / "built").touch()


def write_lines(path: Path, messages: int, seed: str) -> Path:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in Chatter(seed).lines(messages))
    return path


async def _build(folder: Path, messages: int) -> None:
    with closing(Runtime(load_config(configure(folder)))) as runtime:
        bot, chatter, started = await runtime.open_bot(BOT), Chatter("passages"), time.monotonic()
        real = await bot.index.embedder.passages([chatter.text() for _ in range(_REAL_VECTORS)])
        lines = write_lines(folder / "lines.jsonl", messages, "past")
        await store_lines(bot, MessageLines(lines))
        lines.unlink()
        await bot.db.write(_add_turns)
        await bot.db.write(_add_passages, chatter, messages // 10)
        await bot.db.write(_add_learned)
        await bot.db.write(_add_vectors, bot.index.embedder.space, real)
        await bot.index.catch_up(BOT)
        print(f"Built {messages:,} messages in {time.monotonic() - started:.0f} s.", flush=True)


def _add_turns(session: Session) -> None:
    for statement in _TURNS.split(";"):
        session.connection().execute(text(statement))
    rewriting.review_buried(session)


def _add_learned(session: Session) -> None:
    feed = session.exec(select(Conversation).where(Conversation.scope == "public").limit(1)).one()
    values = {"bot": BOT, "feed": feed.id, "room": unlearned.room_key(feed)}
    for statement in _LEARNED.split(";"):
        session.connection().execute(text(statement), values)


def _add_passages(session: Session, chatter: Chatter, count: int) -> None:
    same = {"bot": BOT, "kind": "passage", "author": "self", "scope": "public", "time": now()}
    rows = [
        {"ref": f"p-{n}", "account": f"bluesky:{chatter.person()['user']}", **same}
        | {"text": chatter.text(15, 60), "details": {}}
        for n in range(count)
    ]
    session.connection().execute(insert(Entry), rows)
    passages = select(*fulltext.COLUMNS).where(Entry.kind == "passage")
    fulltext.add(session, session.exec(passages).all())


def _add_vectors(session: Session, space: str, real: Vectors) -> None:
    random, centre = np.random.default_rng(0), real.mean(axis=0)
    spread = real - centre
    for ids in batches(session.exec(select(Entry.id).order_by(col(Entry.id))).all()):
        one, two, three = (spread[random.integers(len(real), size=len(ids))] for _ in range(3))
        noise = random.standard_normal(one.shape, np.float32) * spread.std()
        made = centre + 0.8 * one + 0.45 * two + 0.3 * three + 0.25 * noise
        made = (made / np.linalg.norm(made, axis=1, keepdims=True)).astype("<f4")
        rows = [
            {"bot": BOT, "space": space, "entry_id": key, "data": vector.tobytes()}
            for key, vector in zip(ids, made, strict=True)
        ]
        session.connection().execute(insert(Vector), rows)
    vectors.claim(session, BOT, space)
    vectors.store(session, BOT, space, [session.get_one(Entry, ids[-1])], made[-1:])
