"""Answer "what did I miss?" from each day's digest, or from its messages where it has none."""

import re
from collections import defaultdict
from datetime import date, datetime, timedelta

from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.markup import element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import indent
from denizen.core.memory import history, notes
from denizen.core.models import tokens
from denizen.core.search.dates import named_span
from denizen.core.store.tables import Entry

_MOST_DAYS, _USUAL_DAYS = 31, 7
_MESSAGES_OF_A_DAY, _EXCERPTS_OF_A_DAY, _EXCERPT_TOKENS = 300, 8, 60
_SHARE = 5  # of the window
# A small model seldom searches, so the usual English ways to ask are answered unprompted.
_ASKS = re.compile(
    r"\bwhat(?:['’]s| has| have| did)?(?: \w+){0,2} "
    r"(?:miss(?:ed)?|happen(?:ed|ing)?|going on|new)\b"
    r"(?! (?:to|with|when|if|in|about) (?!#|here|the (?:channel|server|room|last|past)))"
    r"|\bcatch me up\b|\b(?:recap|summari[sz]e|summary of)\b"
    r".{0,20}\b(?:week|day|today|yesterday)\b",
    re.IGNORECASE,
)


class CatchingUp(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        text = turn.message.text[:500]
        if turn.message.trigger or not self.bot.settings.recall or not _ASKS.search(text):
            return Offer()
        usual = (turn.time - timedelta(_USUAL_DAYS), turn.time)
        start, end = named_span(text, turn.time.astimezone(turn.zone)) or usual
        happened = await _happened(turn, start, min(end, turn.time))
        return Offer(changing=element("digests", happened) if happened else "")


async def _happened(turn: TurnState, start: datetime, end: datetime) -> str:
    """Render each day of a span, giving every day the same room."""
    days = await turn.bot.db.read(_load, turn, max(start, end - timedelta(_MOST_DAYS)), end)
    parts = []
    for day in sorted(days):
        digests, messages = days[day]
        room = turn.model.window // _SHARE // len(days)
        for digest in digests:
            text = tokens.clip(escape(digest.text or ""), room // (len(digests) + bool(messages)))
            parts.append(indent(text))
        room //= len(digests) + 1
        most = min(_EXCERPTS_OF_A_DAY, max(1, room // _EXCERPT_TOKENS))
        excerpts = background.most_telling(messages, most)
        parts += filter(None, [turn.transcript.render(excerpts, _EXCERPT_TOKENS)])
        if left_out := len(messages) - len(excerpts):
            parts.append(f"({left_out} more messages that day)")
        turn.mark_read([*digests, *excerpts])
    return "\n".join(parts)


def _load(
    session: Session, turn: TurnState, start: datetime, end: datetime
) -> dict[date, tuple[list[Entry], list[Entry]]]:
    """Return each day's digests, and its messages from the rooms that have none."""
    bot, reader, zone = turn.bot.name, turn.reader, turn.room_zone
    days: dict[date, tuple[list[Entry], list[Entry]]] = defaultdict(lambda: ([], []))
    covered = set()
    for row, digest in notes.digests_between(session, bot, reader, start, end):
        days[day := row.starts.astimezone(zone).date()][0].append(digest)
        covered.add((day, row.room))
    while start < end:
        day = start.astimezone(zone).date()
        midnight = datetime.combine(day + timedelta(1), datetime.min.time(), zone)
        said = history.by_room(session, bot, reader, start, min(end, midnight), _MESSAGES_OF_A_DAY)
        if others := [entry for room, entry in said if (day, room) not in covered]:
            days[day][1].extend(others)
        start = midnight
    return days
