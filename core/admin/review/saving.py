"""Save an exchange as a story, so that its correction stays tested."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex
from ruamel.yaml import YAML
from sqlmodel import Session, col, select

from denizen.config.loader import Config
from denizen.core.admin import Conflict
from denizen.core.admin.review import exchanges
from denizen.core.admin.review.exchanges import Item
from denizen.core.admin.stories import loading
from denizen.core.admin.stories.format import FOLDER
from denizen.core.audience import EVERYTHING, audience_of
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.search import asking
from denizen.core.search.words import STOP_WORDS, UNSPACED, terms
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account

NOTICE = (
    "This story holds real people's words. The names and ids that the bot knows were replaced, "
    "but read it before you share it. Forgetting a person does not change this file."
)
_ASKER = "person1"
_EARLIER, _LONGEST_CHECK = 2, 200
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_ADDRESS = (
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|<@[!&]?\w+(?:\|[^>]*)?>|(?<!\w)@\w(?:[\w.-]*\w)?|did:\w+:\w+"
)


def draft(
    session: Session, bot: Bot, reference: str, has: Sequence[str] = (), lacks: Sequence[str] = ()
) -> str:
    """Return the text of a story that asks an item's question again, on a copy of the memory.

    It expects `has` in the prompt and the reply, and `lacks` not in the reply. If the operator
    has given the right answer, it expects that in the prompt in place of `has`.
    """
    item = exchanges.find(session, bot, EVERYTHING, reference)
    message = exchanges.message_of(session, bot, EVERYTHING, item)
    has, lacks = ([text.strip() for text in texts if text.strip()] for texts in (has, lacks))
    if not (has or lacks or item.answer):
        raise OperatorError(
            "the story would check nothing; give the right answer first, "
            "or some text that the reply must have or lack"
        )
    earlier = _earlier(session, bot, item)
    said = [text for one in [*earlier, item] for text in (one.question, one.reply or "")]
    aliases = _Aliases(session, bot, message, [*said, item.answer or "", *has, *lacks])
    setting = _setting(message)
    steps: list[dict[str, Any]] = [
        {
            **setting,
            "text": aliases.replace(one.question),
            "answer": aliases.replace(one.reply or ""),
        }
        for one in earlier
    ]
    has, lacks = aliases.nameless(has), aliases.nameless(lacks)
    in_prompt = aliases.nameless(item.answer.splitlines())[-1:] if item.answer else []
    expect = {"prompt_has": in_prompt or has, "reply_has": has, "reply_lacks": lacks}
    if not any(expect.values()):
        raise OperatorError("the story would check only a name, which it cannot hold; give more")
    checks = {key: list(texts) for key, texts in expect.items() if texts} | {"silent": False}
    steps.append({**setting, "text": aliases.replace(item.question), "expect": checks})
    story = {
        "bot": bot.name,
        "about": f"A question that was asked on {item.time:%Y-%m-%d}, saved from review.",
        "saved_from": exchanges.job_of(session, bot, item).id,
        "steps": steps,
    }
    yaml, written = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.dump(story, written)
    return "".join(f"# {line}\n" for line in re.split(r"(?<=\.) ", NOTICE)) + written.getvalue()


def save(config: Config, text: str, name: str) -> Path:
    """Check a story and write it to the stories folder. It never replaces another."""
    stem = re.sub(r"\.ya?ml$", "", name.strip())
    if not re.fullmatch(r"\w[\w-]{0,79}", stem):
        raise OperatorError(f"'{name}' cannot name a story; use letters, digits and hyphens")
    path = config.folder / FOLDER / f"{stem}.yaml"
    loading.parse_story(text, path, config)
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        if not path.is_file() or path.read_bytes() != text.encode():
            raise Conflict(f"{path} exists; choose another name") from None
    except OSError as error:
        raise OperatorError(f"{path}: {error.strerror}") from None
    return path


def _setting(message: Message) -> dict[str, Any]:
    """Return the keys that give a step the message's audience, with no more ids than that needs."""
    audience = audience_of(message)
    keys = {"user": _ASKER, "name": _ASKER.title(), "platform": message.platform}
    keys["audience"] = audience
    if audience in ("community", "restricted") and message.community:
        keys["community"] = message.community
    if audience == "restricted":
        keys["room"] = message.room or message.thread or ""
    elif audience != "private":
        keys["room"] = "story"
    return keys | {"thread": "story"} | ({"staff": True} if message.staff else {})


def _earlier(session: Session, bot: Bot, item: Item) -> list[Item]:
    """Return the asker's last exchanges with the bot, if the question makes no sense without."""
    is_short = len(asking.subject_terms(item.question)) < 2
    if not (is_short or asking.points_back(item.question) or asking.PRONOUN.search(item.question)):
        return []
    turn_ids: set[int] = set()
    for asked in history.readable(session, EVERYTHING, [item.entry_id or 0]):
        place = asked.place or 1
        span = (max(0, place - 1 - 2 * _EARLIER), place - 1)
        before = history.between(session, asked.conversation_id or 0, EVERYTHING, *span)
        turn_ids = {one.turn_id for one in before if one.turn_id and one.account == item.account}
    found = exchanges.of_turns(session, bot, EVERYTHING, turn_ids - {item.turn or 0})
    return [one for one in found if one.reply]


class _Aliases:
    """Replaces the names, ids, handles and mail addresses of people, each with its own alias."""

    def __init__(self, session: Session, bot: Bot, asked: Message, texts: Sequence[str]) -> None:
        whole = "\n".join(texts)
        keys = [f"{asked.platform}:{word}" for word in re.findall(r"[\w:.-]*\w", whole)]
        keys += [f"{asked.platform}:{user}" for user in asked.mentions]
        named = one_of(Account.called, set(terms(whole))) | one_of(Account.key, keys)
        known = select(Account.key, Account.name).where(Account.bot == bot.name, named)
        people = [(asked.account, asked.name), *session.exec(known.order_by(col(Account.key)))]
        self._owners: dict[str, str] = {}
        for key, name in people:
            for spelling in (name, *name.split(), key.partition(":")[2]):
                if _could_identify(spelling):
                    self._owners.setdefault(spelling.casefold(), key)
        self._bot, self._numbers = bot.name.casefold(), {asked.account: 1}
        names = "|".join(map(regex.escape, sorted(self._owners, key=len, reverse=True))) or "(?!)"
        pattern = rf"@?(?<!{_LETTER})(?:{names})(?!{_LETTER}|[\w.+-]*@|\.\w)|{_ADDRESS}"
        self._pattern = regex.compile(pattern, regex.V1 | regex.IGNORECASE)

    def replace(self, text: str) -> str:
        return self._pattern.sub(self._alias, redact(text))

    def nameless(self, texts: Sequence[str]) -> list[str]:
        """Return the longest part of each text that names nobody, since memory keeps real names."""
        parts = (max(self._pattern.split(redact(text)), key=len).strip() for text in texts)
        return [part[:_LONGEST_CHECK] for part in parts if terms(part)]

    def _alias(self, match: regex.Match[str]) -> str:
        spelling = match[0].strip("<@!&>").partition("|")[0].casefold()
        if spelling == self._bot:
            return str(match[0])
        person = self._owners.get(spelling, spelling)
        return f"Person{self._numbers.setdefault(person, len(self._numbers) + 1)}"


def _could_identify(spelling: str) -> bool:
    is_a_small_number = spelling.isdigit() and len(spelling) < 5
    return len(spelling) > 1 and spelling.casefold() not in STOP_WORDS and not is_a_small_number
