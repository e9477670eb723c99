"""A whole bot as JSON lines: a header with its file, a line for each row, and an end mark.

Rows get new ids on the way in, in their old order. Erased rows travel too, empty, so that nothing
that they keep away comes back.
"""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sqlalchemy.exc import StatementError
from sqlmodel import Session, and_, col, not_, or_, select

from denizen.config.loader import Config, read_env
from denizen.config.text_files import open_binary, text_lines
from denizen.core.admin.transfer import bot_files, caller, first_format, portable
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError
from denizen.core.base.via import Via
from denizen.core.bot import Bot
from denizen.core.memory import digests, lineage, rewriting, unlearned
from denizen.core.search import fulltext
from denizen.core.store import queue
from denizen.core.store.database import batches
from denizen.core.store.event_tables import Reminder
from denizen.core.store.tables import (
    Account,
    Conversation,
    Digest,
    Entry,
    Job,
    Line,
    Mood,
    Source,
    State,
    Summary,
    Supersession,
    Tag,
    Turn,
)

FORMAT, VERSION = "denizen_bot", 2
_TABLES: dict[str, Any] = {
    table.__name__.lower(): table
    for table in (
        *(Account, Conversation, Turn, Entry, Tag, Line),
        *(Supersession, Source, Mood, Summary, Digest, Reminder, State),
    )
}
_REFERS_TO = {
    "conversation_id": "conversation",
    "turn_id": "turn",
    **dict.fromkeys(("entry_id", "message_id", "passage_id"), "entry"),
    **dict.fromkeys(("line_id", "old_id", "new_id"), "line"),
}
_LOCAL = {"bot", "home", "job_id", "buried", "called"}


def is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_binary(path) as stream:
        start = stream.read(60).replace(b"\0", b"")
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe").startswith(f'{{"{FORMAT}"'.encode())


def dump(session: Session, bot: Bot, stream: TextIO) -> list[str]:
    """Returns the report."""
    keys, variables = portable.keys_of(bot)
    stream.write(json.dumps({FORMAT: VERSION, "name": bot.name, "file": keys}) + "\n")
    counts: Counter[str] = Counter()
    for name, where in _selections(bot).items():
        table = _TABLES[name]
        query = select(table).where(where).order_by(*table.__table__.primary_key)
        for row in session.exec(query.execution_options(yield_per=1000)):
            fields = row.model_dump(mode="json", exclude=_LOCAL)
            if fields.get("text"):
                fields["text"] = secrets.redact(fields["text"])
            stream.write(json.dumps({"table": name, "row": fields}, sort_keys=True) + "\n")
            counts[name] += 1
    stream.write(json.dumps({"end": counts.total()}) + "\n")
    report = [f"Exported {bot.name}: {_summary(counts)}. It holds private talk; keep it safe."]
    if variables:
        report.append(f"Secrets in its file were replaced by variables: {', '.join(variables)}.")
    return report


def _selections(bot: Bot) -> dict[str, Any]:
    """Return, by table, the condition that selects a bot's rows for export.

    The text of the bot's folders is left out: it is read from them again.
    """
    its_entries = and_(Entry.bot == bot.name, Entry.kind != "file")
    shared = {spec.label: spec.home for spec in bot.specs if spec.home != bot.name}
    its_lines = or_(
        and_(Line.home == bot.name, not_(col(Line.label).in_(shared))),
        *(and_(Line.home == home, Line.label == label) for label, home in shared.items()),
    )
    entries, lines = select(Entry.id).where(its_entries), select(Line.id).where(its_lines)
    conversations = select(Conversation.id).where(Conversation.bot == bot.name)
    derived = or_(col(Source.line_id).in_(lines), col(Source.passage_id).in_(entries))
    return {
        "account": Account.bot == bot.name,
        "conversation": Conversation.bot == bot.name,
        "turn": Turn.bot == bot.name,
        "entry": its_entries,
        "tag": col(Tag.entry_id).in_(entries),
        "line": its_lines,
        "supersession": and_(
            col(Supersession.old_id).in_(lines), col(Supersession.new_id).in_(lines)
        ),
        "source": and_(col(Source.message_id).in_(entries), derived),
        "mood": Mood.bot == bot.name,
        "summary": col(Summary.conversation_id).in_(conversations),
        "digest": Digest.bot == bot.name,
        "reminder": Reminder.bot == bot.name,
        # The rest of its state is logins, cursors and counters.
        "state": and_(
            State.bot == bot.name,
            or_(State.key == caller.ABOUT, col(State.key).startswith(digests.REFLECTED)),
        ),
    }


def load(session: Session, config: Config, name: str, path: Path) -> list[str]:
    """Returns the report. The file is written last, so that a failure leaves nothing."""
    bot_files.require_free(session, config, name)
    target, env = bot_files.path_of(config, name), read_env(config.folder)
    try:
        with open_binary(path) as stream:
            records = _records(stream, path)
            header = next(records)
            if header[FORMAT] == 1:
                records = first_format.upgraded(records)
            elif header[FORMAT] != VERSION:
                raise OperatorError(f"{path}: a newer Denizen wrote it; update this one")
            text = bot_files.render(target, dict(header["file"]))
            unset = [one for one in portable.variables_in(text) if one not in env]
            if not unset:
                bot_files.validate(target, text, env)
            counts = _Loader(session, name, header["name"]).load(records)
            rewriting.review_buried(session)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, StatementError) as e:
        if getattr(getattr(e, "orig", None), "sqlite_errorname", "").endswith(("FULL", "IOERR")):
            raise
        raise OperatorError(f"{path}: it is damaged or cut short; export the bot again") from None
    bot_files.save(target, text)
    report = [f"Made {target}: {_summary(counts)}."]
    if unset:
        report.append(f"Before it runs, set these in .env: {', '.join(unset)}.")
    if beside := [key for key in ("tools", "files", "skills") if header["file"].get(key)]:
        report.append(f"Copy any files that it names under: {', '.join(beside)}.")
    if header["file"].get("platforms"):
        report.append("It has the first bot's platforms. Stop that one, or both will answer.")
    return report


def _records(stream: BinaryIO, path: Path) -> Iterator[dict[str, Any]]:
    return (dict(json.loads(line)) for line in text_lines(stream, path) if line.strip())


class _Loader:
    def __init__(self, session: Session, bot: str, old_name: str) -> None:
        self.session, self.bot, self.old_name = session, bot, old_name
        self.ids: dict[str, dict[int, int]] = defaultdict(dict)
        self.replacing: dict[int, int] = {}
        """The old id of the note that each new one replaces, which may come in the same batch."""
        # Every turn needs a job, and the old jobs stayed behind.
        job = Job(bot=bot, kind="import", key=uuid.uuid4().hex, lane="", via=Via(""), state="done")
        self.local = {"bot": bot, "home": bot, "job_id": queue.add(session, job).id}
        session.flush()

    def load(self, records: Iterator[dict[str, Any]]) -> Counter[str]:
        counts: Counter[str] = Counter()
        ends = []
        for name, group in groupby(records, lambda record: record.get("table")):
            if name is None:
                ends += [record["end"] for record in group]
                continue
            for batch in batches((record["row"] for record in group), 1000):
                self._add(name, batch)
                counts[name] += len(batch)
        if ends != [counts.total()]:
            raise ValueError("rows are missing")
        for note in lineage.rows(self.session, Entry, Entry.id, self.replacing):
            note.replaces = self.ids["entry"].get(self.replacing[note.id])
        return counts

    def _add(self, name: str, batch: list[dict[str, Any]]) -> None:
        rows = [self._row(name, dict(fields)) for fields in batch]
        self.session.add_all(rows)
        self.session.flush()
        if name in _REFERS_TO.values():
            self.ids[name].update((old["id"], new.id) for old, new in zip(batch, rows, strict=True))
        if name == "entry":
            fulltext.add(self.session, [row for row in rows if row.kind in ("message", "passage")])
            self.replacing.update((row.id, row.replaces) for row in rows if row.replaces)
            unlearned.add_now(self.session, [row for row in rows if row.unlearned])
        if name == "summary":
            for waiting in {row.conversation_id for row in rows if row.text is None}:
                queue.ensure(self.session, queue.recurring("fold", self.bot, waiting))

    def _row(self, name: str, fields: dict[str, Any]) -> Any:
        table, old_turn = _TABLES[name], fields.get("turn_id")
        fields.pop("id", None)
        for key, target in _REFERS_TO.items():
            if fields.get(key) is not None:  # in a shared block, it may be another bot's
                fields[key] = self.ids[target].get(fields[key])
        if name == "entry" and fields["author"] == "self":
            if fields["ref"] == f"reply-{old_turn}":  # or a later turn would ask for the same
                fields["ref"] = f"reply-{fields['turn_id']}"
            if fields["name"] == self.old_name:
                fields["name"] = self.bot
        local = {key: value for key, value in self.local.items() if key in table.model_fields}
        return table.model_validate(fields | local)


def _summary(counts: Counter[str]) -> str:
    return (
        f"{counts['account']:,} accounts, {counts['entry']:,} messages and passages, "
        f"{counts['line']:,} lines, {counts['reminder']:,} reminders"
    )
