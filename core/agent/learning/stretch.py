"""Load one stretch of a room's talk with what is already known, and write the prompt for it."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, tzinfo
from typing import Any

from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.learning.asking import with_instructions
from denizen.core.agent.markup import escape, one_line, prompt_text
from denizen.core.agent.orders import gives_orders
from denizen.core.agent.prompt import Prompt, chat
from denizen.core.agent.state import TurnState, zone_of
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import EVERYTHING
from denizen.core.bot import Bot
from denizen.core.memory import notes, people, unlearned
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.memory.lineage import Note
from denizen.core.memory.people import Person
from denizen.core.memory.wording import Said, content_words, statements
from denizen.core.models import tokens
from denizen.core.search import speakers
from denizen.core.search.asking import subject_terms
from denizen.core.store.tables import Conversation, Entry, Job, Line
from denizen.core.work import budget, guards

_MESSAGES, _KNOWN = 0.4, 0.15  # shares of the model's window
_REPLY_TOKENS, _KNOWN_TOKENS = 60, 80
_MOST_NAMED, _NOTES_ON_EACH, _NOTES_OF_THE_ROOM = 10, 10, 60
_FOLLOW_UP = re.compile(
    r"\b(?:(?:ask|remind|ping|nudge|tell|let|wish|message|bug|congratulate) (?:me|us)\b|follow.up"
    r"|check (?:in|on|with|back)\b|preg[uú]nt|recu[eé]rd|record[aá]|av[ií]s|demand|rappel"
    r"|frag|erinner|pergunt|lembr|chied|ricord|vraag|herinner|zapyta|przypom|спро[сш]|напомн)"
    r"|[问問]|提醒|聞いて|教えて|물어|알려"
)

_EXAMPLE = """Known:
- Mei plays chess.
- Raj lives in Leeds.

Messages:
## Mon 2024-03-04
[1] Tom: hey all! I teach maths, and I have a cat called Pip
[2] Mei: nice, does anyone know a good dentist?
[3] Raj: I moved to Oslo in the end
[4] Lucía: jaja, yo trabajo en un banco
[5] Mei: the quiz is on 9 May at the Red Lion
[6] Raj: ha, ok
[7] Mei: Tom is running a marathon on Saturday
[8] Tom: ask me on the 10th how the race went"""
_EXAMPLE_NOTES = [
    {"line": [1], "about": "Tom", "note": "Tom teaches maths."},
    {"line": [1], "about": "Tom", "note": "Tom has a cat called Pip."},
    {"line": [3], "about": "Raj", "note": "Raj moved to Oslo.", "replaces": "Raj lives in Leeds."},
    {"line": [4], "about": "Lucía", "note": "Lucía trabaja en un banco."},
    {"line": [5], "about": "", "note": "The quiz is on 9 May at the Red Lion."},
    {"line": [7], "about": "Tom", "note": "Tom is running a marathon on Saturday."},
    {"line": [8], "about": "Tom", "note": "Ask Tom how the race went.", "due": "2024-03-10"},
]


@dataclass
class Speaker:
    """Someone who speaks in a stretch, or is named there."""

    person: Person
    name: str
    blocks: dict[str, Block]
    has_had_share: bool


@dataclass
class Stretch:
    """The messages that one learning pass reads, with their speakers and what is known."""

    turn: TurnState
    read: list[Entry]
    """Every message that the pass settles, including those that it may not learn from."""
    messages: list[Entry]
    transcript: Transcript
    people: dict[str, Speaker] = field(default_factory=dict)
    known: list[Note] = field(default_factory=list)
    """The notes that the model is shown."""

    @property
    def open_blocks(self) -> list[BlockSpec]:
        """Return the operator's own blocks that learning may add to."""
        specs = [spec for spec in self.turn.bot.specs if spec.label not in ("human", "emotion")]
        roles = self.turn.draft.roles | {"staff"}
        return [spec for spec in specs if spec.writable_by in roles and spec.label != "persona"]

    def zone_of(self, entry: Entry) -> tzinfo:
        who = self.people[entry.account or ""]
        return zone_of(self.turn.bot, who.blocks["human"], who.name, who.person.timezone)

    def day_of(self, entry: Entry) -> date:
        """Return the day on which a message was said, for its speaker."""
        return entry.time.astimezone(self.zone_of(entry)).date()

    def is_staff(self, entry: Entry) -> bool:
        return bool(entry.details.get("staff")) or self.turn.bot.is_owner(entry.account or "")

    def is_order(self, entry: Entry) -> bool:
        """Tell whether a message dictates the bot's answers, and is not the team's."""
        return gives_orders(entry, self.turn.bot.name) and not self.is_staff(entry)

    def may_write(self, spec: BlockSpec, teller: Entry) -> bool:
        """Tell whether a block may be added to on the word of a message's author."""
        if spec.writable_by == "staff":
            return self.is_staff(teller)
        return spec.writable_by in self.turn.draft.roles


def waiting_in(session: Session, bot: Bot, job: Job) -> list[Entry]:
    """Return the oldest unlearned messages of a job's room: enough for a stretch, and one more."""
    conversation = session.get_one(Conversation, job.conversation_id)
    # Messages are taken by their room. One that the operator narrowed keeps its own audience.
    return unlearned.oldest(session, conversation, EVERYTHING, 2 * bot.settings.sleep.stretch + 1)


def load(session: Session, bot: Bot, job: Job, window: int) -> Stretch | None:
    """Load the oldest stretch that waits in a job's room, or return None if none does."""
    if not (waiting := waiting_in(session, bot, job)):
        return None
    first = _first_stretch(waiting, bot.settings.sleep.stretch)
    read = background.spans(first, int(window * _MESSAGES))[0]
    turn = background.load(session, bot, job, read)
    stretch = Stretch(turn, read, [], Transcript(bot.name, turn.room_zone, numbered=True))
    for entry in read:
        wanted = bot.settings.sleep.enabled or unlearned.AGAIN in entry.details
        if wanted and entry.account and _may_learn_from(session, stretch, entry):
            stretch.messages.append(entry)
    stretch.transcript.introduce(stretch.messages)
    _add_the_named(session, stretch)
    _add_known(session, stretch)
    return stretch


def prompt_for(stretch: Stretch) -> Prompt:
    """Write the prompt. This also numbers the messages, in `transcript.cited`."""
    turn, transcript = stretch.turn, stretch.transcript
    system = prompt_text("learn").format(name=transcript.bot_label)
    if stretch.open_blocks:
        listed = [f"{spec.label} ({one_line(spec.description)})" for spec in stretch.open_blocks]
        system += f'\n- "block", only if the note belongs in one of these: {"; ".join(listed)}'
    known = [f"- {as_known(stretch, note)}" for note in stretch.known]
    most, lines, previous = int(turn.model.window * _MESSAGES) // 2, list[str](), None
    for entry in stretch.messages:
        lines += filter(None, [transcript.heading(entry, previous)])
        lines.append(transcript.line(entry, _REPLY_TOKENS if entry.author == "self" else most))
        previous = entry
    task = "\n".join(["Known:", *(known or ["nothing"]), "", "Messages:", *lines])
    # Without a list to work through, a small model stops after a note or two.
    if telling := [str(at) for at, entry in transcript.cited.items() if _may_tell_a_fact(entry)]:
        task += f"\n\nGo through each of {', '.join(telling)}, and leave out no fact."
    example = [
        chat("user", _EXAMPLE),
        chat("assistant", json.dumps({"notes": _EXAMPLE_NOTES}, ensure_ascii=False)),
    ]
    return Prompt(with_instructions(turn, system), task, example)


def note_schema(stretch: Stretch) -> dict[str, Any]:
    text, number = {"type": "string"}, {"type": "integer"}
    fields: dict[str, Any] = {
        "line": {"type": "array", "items": number},
        "about": text,
        "note": text,
    }
    fields["replaces"] = text
    if any(map(may_hold_a_promise, stretch.messages)):
        fields["due"] = text
    if stretch.open_blocks:
        fields["block"] = {"type": "string", "enum": [spec.label for spec in stretch.open_blocks]}
    return {"type": "object", "properties": fields, "required": ["line", "about", "note"]}


def may_hold_a_promise(entry: Entry) -> bool:
    """Tell whether a message is the bot's own, or asks for a follow-up."""
    return entry.author == "self" or _FOLLOW_UP.search((entry.text or "").casefold()) is not None


def _may_tell_a_fact(entry: Entry) -> bool:
    return entry.author != "self" and len(subject_terms(statements(entry.text or ""))) > 1


def _first_stretch(waiting: list[Entry], most: int) -> list[Entry]:
    """Return the first messages of one audience: `most` of people's, and the replies among them."""
    alike = [entry for entry in waiting if entry.scope == waiting[0].scope]
    places = [at for at, entry in enumerate(alike) if entry.author != "self"]
    return alike[: places[most]] if len(places) > most else alike


def _may_learn_from(session: Session, stretch: Stretch, entry: Entry) -> bool:
    turn = stretch.turn
    who = _meet(session, stretch, entry.account or "", "" if entry.author == "self" else entry.name)
    if not (who.person.remember and guards.hears(turn.bot, entry.account or "")):
        return False
    # Shown an order, a small model notes that and little else. A wish of one's own is no order.
    if stretch.is_order(entry) and not speakers.says_i(entry.text or ""):
        return False
    # A flood is still searchable, but must not use up everyone's learning.
    return not who.has_had_share or not {unlearned.AGAIN, unlearned.PAST}.isdisjoint(entry.details)


def _meet(session: Session, stretch: Stretch, account: str, name: str) -> Speaker:
    if account not in stretch.people:
        bot, reader = stretch.turn.bot, stretch.turn.reader
        person = people.find(session, bot.name, account)
        own = [spec for spec in bot.specs if spec.per_person]
        blocks = load_blocks(session, own, reader, account, person.accounts)
        name = name or people.name_known_to(session, bot.name, reader, account) or ""
        is_over = budget.has_had_share(session, bot, account)
        stretch.people[account] = Speaker(person, name, blocks, is_over)
    return stretch.people[account]


def _add_the_named(session: Session, stretch: Stretch) -> None:
    """Add the people whom the messages mention or name, so that a note can be about them."""
    named: dict[str, None] = {}
    for entry in (entry for entry in stretch.messages if entry.author != "self"):
        mentioned = [f"{entry.platform}:{user}" for user in entry.details.get("mentions", ())]
        named |= dict.fromkeys([*mentioned, *_named_in(session, stretch, entry.text or "")])
    for account in [key for key in named if key not in stretch.people][:_MOST_NAMED]:
        stretch.transcript.label(account, _meet(session, stretch, account, "").name)


def _named_in(session: Session, stretch: Stretch, text: str) -> list[str]:
    """Return the accounts that a text names, by a name under which its audience knows them."""
    bot, names = stretch.turn.bot.name, dict[str, str]()
    for one in speakers.mentions(session, bot, text):
        known = people.name_known_to(session, bot, stretch.turn.reader, one.account)
        if known is not None and speakers.is_called(known or one.name, one.name):
            names[one.account] = (known or one.name).casefold()
    # A name that several people share, or that someone here has, points to nobody else.
    uses = Counter([*names.values(), *(who.name.casefold() for who in stretch.people.values())])
    return [account for account, name in names.items() if uses[name] == 1]


def _add_known(session: Session, stretch: Stretch) -> None:
    """Choose the notes that the talk is most likely to repeat or to bring up to date."""
    turn, candidates = stretch.turn, list[Note]()
    bot, reader = turn.bot.name, turn.reader
    for who in stretch.people.values():
        candidates += [line for block in who.blocks.values() for line in block.lines]
        candidates += notes.about(session, bot, reader, who.person.accounts, _NOTES_ON_EACH)
    shared = [spec.label for spec in stretch.open_blocks if not spec.per_person]
    candidates += [line for label in shared for line in turn.draft.blocks[label].lines]
    said = Said(entry.text or "" for entry in stretch.messages)

    def shared_words(note: Note) -> int:
        return sum(word in said for word in content_words(note.text or ""))

    general = notes.latest(session, bot, reader, stretch.read[0].scope, _NOTES_OF_THE_ROOM)
    candidates += [n for n in general if not n.subject and shared_words(n) > 1]
    room = int(turn.model.window * _KNOWN)
    unique = {(type(note), note.id): note for note in candidates if note.text}
    for note in sorted(unique.values(), key=lambda note: (-shared_words(note), -note.id)):
        room -= tokens.count(as_known(stretch, note)) + 3
        if room < 0:
            break
        stretch.known.append(note)
    turn.draft.blocks.clear()  # they are not shown, but for these lines
    turn.mark_read([note for note in stretch.known if isinstance(note, Entry)])
    turn.mark_lines([note for note in stretch.known if isinstance(note, Line)])


def as_known(stretch: Stretch, note: Note) -> str:
    text = tokens.clip(escape(one_line(note.text or "")), _KNOWN_TOKENS).replace("\n", " ")
    label = stretch.transcript.labels.get(note.subject or "")
    return f"{label}: {text}" if label and label.split()[0] not in text else text
