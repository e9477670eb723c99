"""Recall what bears on a turn's message, unasked, and render it for the prompt.

Small talk recalls nothing, a remark a few close matches, and a question all likely answers.
"""

import re
from collections.abc import Sequence

from sqlmodel import Session

from denizen.core.agent.learning.relative_dates import gloss
from denizen.core.agent.markup import element
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import Transcript
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.models import tokens
from denizen.core.search import asking, hybrid, related, selection, speakers
from denizen.core.search.hybrid import Hit, Query
from denizen.core.search.relevance import LOOSE, STRICT
from denizen.core.search.selection import ENTRY_TOKENS, REPLY_TOKENS
from denizen.core.search.words import STOP_WORDS
from denizen.core.store.tables import Entry

_LONGEST_QUERY = 40_000
# How many characters are recalled. The last grows if `recall` is set above `_USUAL_ITEMS`.
_FOR_A_REMARK, _FOR_A_REPORT, _FOR_A_PASSING_QUESTION, _FOR_A_QUESTION = 400, 1200, 1500, 4850
_USUAL_ITEMS = 40
_REPORT_TERMS, _QUESTION_TERMS = 7, 3
_CONTEXT_MESSAGES, _CONTEXT_TERMS, _CONTEXT_NAMES = 4, 12, 3
_PROPER_NAME = re.compile(r"(?<=[^\W_] |, )[A-ZÀ-ÞА-Я][^\W\d_]+(?: [A-ZÀ-ÞА-Я][^\W\d_]+)?")


def expect(bot: Bot, message: Message) -> None:
    """Start to embed a message now, if its turn will search for it."""
    text = _own_words(bot, message)
    if bot.settings.recall and asking.subject_terms(text):
        bot.index.expect(text)


async def recall(turn: TurnState) -> list[Hit]:
    """Return what bears on the turn's message and is not in its prompt yet, best first."""
    if turn.progress.recalled is None:
        turn.progress.recalled = await _search(turn) if turn.bot.settings.recall else []
    found = {hit.entry.id for hit in turn.progress.recalled}
    return [
        hit
        for hit in turn.progress.recalled
        if hit.entry.id not in turn.progress.read or hit.entry.replaces in found
    ]


def render(
    turn: TurnState, hits: Sequence[Hit], budget: int, transcript: Transcript | None = None
) -> str:
    """Render the best hits that fit in `budget` tokens, in order of time, and mark them as read.

    Pass the prompt's own transcript, so that each person has one label throughout.
    """
    if transcript is None:
        transcript = Transcript(turn.bot.name, turn.zone)
        transcript.label(turn.message.account, turn.message.name)
    transcript.rooms.update(hybrid.rooms_of(hits))
    entries = [hit.entry for hit in hits]
    transcript.introduce(entries)
    replaced, groups = {entry.replaces for entry in entries}, related.groups(entries)
    most = min(ENTRY_TOKENS, budget // 3)
    lines: dict[int, str] = {}
    headings = {""}
    budget -= tokens.count(element("recalled", ""))
    for entry in entries:
        group = [one for one in groups[entry.id] if one.id not in lines]
        new = {
            one.id: transcript.line(
                one,
                min(most, REPLY_TOKENS) if related.is_reply(one) and one is not entry else most,
                "outdated" if one.id in replaced else _days_meant(one, transcript),
            )
            for one in group
        }
        dated = {transcript.heading(one) for one in group} - headings
        if (size := sum(tokens.count(text) + 1 for text in [*new.values(), *dated])) <= budget:
            budget, lines, headings = budget - size, lines | new, headings | dated
    shown = [entry for entry in entries if entry.id in lines]
    turn.mark_read(shown)
    return element("recalled", _in_order(transcript, shown, lines)) if shown else ""


def _days_meant(entry: Entry, transcript: Transcript) -> str:
    """Spell out a message's relative dates, which a small model cannot work out."""
    day = entry.time.astimezone(transcript.zone).date()
    return gloss(entry.text or "", day) if entry.kind == "message" else ""


def _in_order(transcript: Transcript, entries: list[Entry], lines: dict[int, str]) -> str:
    """Put notes first, then messages by day and room, so that a correction follows its fact.

    Files come last, nearest to the question.
    """
    sections: dict[str, list[str]] = {"": []}
    files: list[str] = []
    for entry in sorted(entries, key=lambda entry: (entry.time, entry.id)):
        if entry.kind == "file":
            files.append(lines[entry.id])
        else:
            sections.setdefault(transcript.heading(entry), []).append(lines[entry.id])
    said = [line for heading, rest in sections.items() for line in [heading, *rest] if line]
    return "\n\n".join("\n".join(part) for part in (said, files) if part)


async def _search(turn: TurnState) -> list[Hit]:
    text, read = _own_words(turn.bot, turn.message), turn.bot.db.read_inline
    # An event has no sender who could ask again, so it gets all that a question does.
    asks = asking.asks(text) or turn.message.trigger is not None
    subject = asking.subject_terms(text)
    if not subject and not (asks and (speakers.says_i(text) or not asking.is_pleasantry(text))):
        return []
    if asks and (turn.recent or turn.referred):
        text = await read(_standalone, turn, text)
        subject = asking.subject_terms(text)
    if not subject and not speakers.says_i(text):
        return []
    most = turn.bot.settings.recall
    said = [waiting.message for waiting in turn.batch] or [turn.message]
    query = Query(
        text,
        most * 5 // 4,  # a long one may give its place to a short one
        asker=turn.person.accounts,
        present=_present(turn),
        asked=turn.time.astimezone(turn.zone),
        skip=frozenset(turn.progress.read),
        without=frozenset(message.id for message in said),
        quick=True,
        bar=LOOSE if asks else STRICT,
    )
    hits = await hybrid.search(turn.bot.index, turn.bot.name, turn.reader, query)
    if turn.model.has_few_parameters and not asking.says_you(text):
        # Or what such a model once made up comes back to it as something that it remembers.
        hits = [hit for hit in hits if not related.is_reply(hit.entry)]
    if not asks:
        allowance = _FOR_A_REPORT if len(subject) >= _REPORT_TERMS else _FOR_A_REMARK
    elif len(subject) >= _QUESTION_TERMS or any(hit.is_personal for hit in hits) or _names(text):
        allowance = _FOR_A_QUESTION * max(most, _USUAL_ITEMS) // _USUAL_ITEMS
    else:
        allowance = _FOR_A_PASSING_QUESTION
    if not hits:
        return []
    return await read(selection.choose, turn.bot.name, turn.reader, query, hits, allowance, most)


def _own_words(bot: Bot, message: Message) -> str:
    """Return a message's text without the bot's name where it only calls the bot."""
    name = re.escape(bot.name)
    calling = rf"@{name}\b[\w.-]*|^{name}[,:]|(?<!about)(?<!of)[, ] ?{name}(?=\W{{0,3}}$)"
    text = message.text[:_LONGEST_QUERY]
    return re.sub(calling, "", text, flags=re.IGNORECASE).strip()


def _present(turn: TurnState) -> tuple[str, ...]:
    accounts = [entry.account for entry in [*turn.referred, *turn.recent] if entry.account]
    return tuple(dict.fromkeys([*turn.person.accounts, *accounts]))


def _standalone(session: Session, turn: TurnState, question: str) -> str:
    """Rewrite a follow-up question, so that it names what the talk before it was about."""
    pronoun, subject = asking.PRONOUN.search(question), asking.subject_terms(question)
    if not (pronoun or len(subject) < _QUESTION_TERMS):
        return question
    own = speakers.mentions(session, turn.bot.name, question)
    if any(not question[one.start].islower() for one in own if pronoun and one.end < pronoun.end()):
        return question  # as in "does Ada like her job?"
    before = [*turn.referred, *reversed(turn.recent[-_CONTEXT_MESSAGES:])]
    before.sort(key=lambda entry: entry.author == "self" and entry not in turn.referred)
    if pronoun and (names := _people_in(session, turn, before)):
        whom = " and ".join(names) + "'s" * bool(pronoun["owning"])
        question = question[: pronoun.start()] + whom + question[pronoun.end() :]
        if subject:
            return question
    elif not (
        pronoun or asking.points_back(question) or not (subject or speakers.says_i(question))
    ):
        return question
    topics = (asking.subject_terms(entry.text or "") for entry in before)
    return " ".join([question, *next(filter(None, topics), [])[:_CONTEXT_TERMS]])


def _people_in(session: Session, turn: TurnState, before: Sequence[Entry]) -> list[str]:
    """Return the names in the first of these messages that has any, or else of who wrote it."""
    for entry in before:
        text = entry.text or ""
        known = speakers.mentions(session, turn.bot.name, text, _present(turn))
        # Someone's account may be called "thinking", so capitals are better evidence.
        names = [one.name for one in known if not text[one.start].islower()]
        names = names or _names(text) or [one.name for one in known]
        if names := [name for name in names if name.casefold() != turn.bot.name.casefold()]:
            return list(dict.fromkeys(names))[:_CONTEXT_NAMES]
        if entry.author == "person" and entry.account not in turn.person.accounts and entry.name:
            return [entry.name]
    return []


def _names(text: str) -> list[str]:
    """Return the capitalized words inside the sentences of a text."""
    return [name for name in _PROPER_NAME.findall(text[:2000]) if name.lower() not in STOP_WORDS]
