"""Answer "what did I miss?" from each room's digests, or from its messages where it has none."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.learning.sections import Section, share
from denizen.core.agent.markup import element
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import Transcript
from denizen.core.memory import history, notes, unlearned
from denizen.core.search.dates import Span, named_span
from denizen.core.store.tables import Conversation, Digest, Entry

_MOST_DAYS, _USUAL_DAYS, _MOST_DIGESTS = 35, 7, 500
_MESSAGES_OF_A_DAY, _EXCERPTS_OF_A_DAY, _EXCERPT_TOKENS = 300, 12, 60
_MOST_OF_A_WEEK = timedelta(days=4)
_SHARE = 5  # of the window
# A small model seldom searches, so the usual English ways to ask are answered unprompted.
_ASKS = re.compile(
    r"\bwhat(?:['’]s| has| have| did)?(?: \w+){0,2} "
    r"(?:miss(?:ed)?|happen(?:ed|ing)?|going on|new(?=\W*$| (?:here|today|this|since|in|with)))\b"
    r"(?! (?:to|with|when|if|in|about) (?!#|here|the (?:channel|server|room|last|past)"
    rf"|(?<=in )(?:{'|'.join(calendar.month_name[1:])})\b))"
    r"|\bcatch me up\b|\b(?:recap|summari[sz]e|summary of)\b"
    r".{0,20}\b(?:month|week|day|today|yesterday)s?\b",
    re.IGNORECASE,
)
_COUNTS = {"": 1, "two": 2, "couple of": 2, "three": 3, "few": 3, "four": 4}
_DAYS_IN = {"day": 1, "week": 7, "month": 31}
_LATELY = re.compile(
    rf"\b(?:past|the last|last(?! week| month))(?: (\d{{1,3}}|{'|'.join(filter(None, _COUNTS))}))?"
    rf" ({'|'.join(_DAYS_IN)})s?\b"
)


@dataclass
class _Part:
    """What happened in one room in one day or week."""

    room: str
    starts: datetime
    section: Section
    digest: Entry | None = None
    messages: Sequence[Entry] = ()
    """If it has no digest, the message behind each line."""

    @property
    def read(self) -> list[Entry]:
        return [self.digest] if self.digest else [self.messages[at] for at in self.section.shown]


class CatchingUp(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        text = turn.message.text[:500]
        if turn.message.trigger or not self.bot.settings.recall or not _ASKS.search(text):
            return Offer()
        asked, end = days_asked_about(text, turn.time.astimezone(turn.zone))
        start = max(asked, end - timedelta(_MOST_DAYS))
        parts = await self.bot.db.read(_choose, turn, start, end)
        shown = sorted((part for part in parts if part.section.taken), key=lambda part: part.starts)
        if not shown:
            return Offer()
        turn.mark_read([entry for part in shown for entry in part.read])
        lines = [part.section.render() for part in shown]
        if start > asked:
            lines.insert(0, f"(The days before {start:%Y-%m-%d} are not shown.)")
        if left_out := len(parts) - len(shown):
            lines.append(f"({left_out} more digests did not fit.)")
        return Offer(changing=element("digests", "\n".join(lines)))


def days_asked_about(question: str, now: datetime) -> Span:
    """Return the span of time that a question means, which by default is the last seven days."""
    question, today = question.casefold(), datetime.combine(now, time.min, now.tzinfo)
    if lately := _LATELY.search(question):
        count = lately[1] or ""
        return today - timedelta(int(_COUNTS.get(count, count)) * _DAYS_IN[lately[2]]), now
    if "last week" in question:  # which some say of the calendar's, and some of seven days
        return today - timedelta(7 + today.weekday()), now
    if "last month" in question:
        end = today.replace(day=1)
        start = (end - timedelta(1)).replace(day=1)
    else:
        start, end = named_span(question, now) or (now - timedelta(_USUAL_DAYS), now)
    return start, now if re.search(r"\bsince\b", question) else min(end, now)


def _choose(session: Session, turn: TurnState, start: datetime, end: datetime) -> list[_Part]:
    """Return the parts of a span, each with as many lines taken as the prompt has room for.

    If the days do not fit whole, a week's digest stands for those of its days.
    """
    found = notes.digests_between(session, turn.bot.name, turn.reader, start, end, _MOST_DIGESTS)
    days = [row for row in found if not row[0].is_week]
    parts = [_of_digest(*row) for row in days]
    parts += _excerpts(session, turn, start, end, [day for day, _ in days])
    budget, details = turn.model.window // _SHARE, list[_Part]()
    if sum(sum(part.section.costs) for part in parts) > budget:
        for week, entry in found:
            if week.is_week and min(end, week.ends) - max(start, week.starts) >= _MOST_OF_A_WEEK:
                details += [part for part in parts if _is_told_by(week, part)]
                parts = [part for part in parts if not _is_told_by(week, part)]
                parts.append(_of_digest(week, entry))
    # The room that asks has first call on half. Of the others, the busiest come first.
    parts.sort(key=lambda part: -len(part.section.lines))
    here, half = unlearned.room_key(turn.conversation), budget // 2
    budget = share([part.section for part in parts if part.room == here], budget - half) + half
    budget = share([part.section for part in parts], budget)
    if sum(part.section.costs[0] for part in details) > budget:
        return parts
    share([part.section for part in details], budget)
    return [*parts, *details]


def _of_digest(period: Digest, entry: Entry) -> _Part:
    return _Part(period.room, period.starts, Section.of_digest(entry), entry)


def _is_told_by(week: Digest, part: _Part) -> bool:
    return bool(part.digest) and part.room == week.room and week.starts <= part.starts < week.ends


def _excerpts(
    session: Session, turn: TurnState, start: datetime, end: datetime, digested: Sequence[Digest]
) -> Iterator[_Part]:
    """Yield the most telling messages of each room and day that has no digest."""
    zone = turn.room_zone
    while start < end:
        midnight = datetime.combine(start.astimezone(zone).date() + timedelta(1), time.min, zone)
        covered = [
            session.get_one(Conversation, day.conversation_id)
            for day in digested
            if day.starts <= start < day.ends
        ]
        span = (start, min(end, midnight))
        said = history.outside_dms(
            session, turn.bot.name, turn.reader, *span, _MESSAGES_OF_A_DAY, but=covered
        )
        places = {conversation.id: conversation for conversation, _ in said}
        rooms: dict[str, list[Entry]] = defaultdict(list)
        for entry in background.retellable(session, turn.bot, [entry for _, entry in said]):
            rooms[unlearned.room_key(places[entry.conversation_id or 0])].append(entry)
        for messages in rooms.values():
            yield _of_messages(turn, places[messages[0].conversation_id or 0], messages)
        start = midnight


def _of_messages(turn: TurnState, there: Conversation, said: list[Entry]) -> _Part:
    best = background.by_substance(said)[:_EXCERPTS_OF_A_DAY]
    messages = sorted(best, key=lambda entry: (entry.time, entry.id))
    first, place = messages[0], {entry.id: at for at, entry in enumerate(messages)}
    # A message can be shared beyond its room, and the room's name is not shared with it.
    name = there.room_name if turn.reader.may_read(there.scope) else None
    named = {first.conversation_id or 0: name} if name else {}
    section = Section(
        Transcript(turn.bot.name, turn.room_zone, rooms=named).heading(first),
        [turn.transcript.line(entry, _EXCERPT_TOKENS) for entry in messages],
        [place[entry.id] for entry in best],
        left_out=len(said) - len(best),
    )
    return _Part(unlearned.room_key(there), first.time, section, messages=messages)
