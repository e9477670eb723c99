"""What `denizen review` does and prints."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from denizen.adapters.terminal import explain_text
from denizen.adapters.terminal.explain_text import quoted
from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note, print_json, say
from denizen.core.admin import NotFound
from denizen.core.admin.explain import replay, turns
from denizen.core.admin.explain.turns import Data
from denizen.core.admin.explain.why import why
from denizen.core.admin.review import actions, listing, outdated, saving, topics
from denizen.core.admin.review.listing import REASONS, Item
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory.scrubbing import scrubbed

_SHOWN_OF_EACH = 5


@dataclass(frozen=True)
class Listing:
    topics: bool
    corrections: bool
    handled: bool
    limit: int


@dataclass(frozen=True)
class Steps:
    """What to do with one turn, in the order in which it is done."""

    prompt: bool = False
    erase: str | None = None
    answer: str | None = None
    audience: str | None = None
    question: str | None = None
    retry: bool = False
    story: str | None = None
    has: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    done: bool | None = None


def check(item: str | None, wanted: Listing, steps: Steps) -> None:
    """Refuse an option that would have no effect."""
    if item is None and steps != Steps():
        raise OperatorError("that option acts on one turn; give its ID after the bot's name")
    if item is not None and (wanted.topics or wanted.corrections or wanted.handled):
        raise OperatorError("--topics, --corrections and --handled choose a list; drop the ID")
    if wanted.corrections and (wanted.topics or wanted.handled):
        raise OperatorError("--corrections is a list of its own; drop --topics and --handled")
    if steps.answer is None and (steps.audience, steps.question) != (None, None):
        raise OperatorError("--audience and --question go with --answer; add it")
    if steps.story is None and (steps.has or steps.lacks):
        raise OperatorError("--has and --lacks go with --story; add it")


async def show_list(bot: Bot, wanted: Listing, as_json: bool) -> None:
    await replay.read_files(bot)
    if wanted.corrections:
        return _print_corrections(await bot.db.read(outdated.corrections, bot, EVERYTHING), as_json)
    items = await bot.db.read(listing.items, bot, EVERYTHING, wanted.handled, wanted.limit)
    if len(items) == wanted.limit:
        note(f"These are the newest {wanted.limit}; raise --limit for more.")
    found = await topics.group(bot, items)
    if as_json and wanted.topics:
        return print_json([topic.model_dump(mode="json") for topic in found])
    if as_json:
        labels = {item.id: topic.label for topic in found for item in topic.items}
        return print_json([x.model_dump(mode="json") | {"topic": labels.get(x.id)} for x in items])
    for item in () if wanted.topics else items:
        _print_item(item)
    if found:
        _print_topics(found)
    if not (found if wanted.topics else items):
        return say("There is nothing to review.")
    return note(f"\n`denizen review {bot.name} ID` opens one; --help lists what you can do to it.")


async def act(bot: Bot, reference: str, steps: Steps, yes: bool, as_json: bool) -> None:
    await replay.read_files(bot)
    item = await bot.db.read(listing.find, bot, EVERYTHING, reference)
    reference, more = item.id, Data()
    if steps.prompt:
        more["prompt"] = await bot.db.read(turns.trace, bot.name, reference)
    if steps.erase is not None:
        confirm(f"Erase {steps.erase}, with all that came from it? It cannot be undone.", yes)
        async with scrubbed(bot.index):
            replies = await bot.db.write(actions.erase_memory, bot, steps.erase)
        more["had_it"] = [one.id for one in replies]
        note(f"Erased. Recent replies that had it: {', '.join(more['had_it']) or 'none'}.")
    if steps.answer is not None:
        given = (steps.answer, steps.audience, steps.question or "")
        await bot.db.write(actions.answer, bot, reference, *given)
        note(f"Saved the answer, for the audience {steps.audience or item.audience}.")
    if steps.retry:
        more["retry"] = await actions.try_again(bot, reference)
    if steps.story is not None:
        text = await bot.db.read(saving.draft, bot, reference, steps.has, steps.lacks)
        more["story"] = str(saving.save(bot.config, text, steps.story))
        note(f"Saved {more['story']}; `denizen test` plays it. {saving.NOTICE}")
    if steps.done is not None:
        await bot.db.write(actions.mark, bot, reference, steps.done)
    with suppress(NotFound):  # what was erased may have been its own message
        item = await bot.db.read(listing.find, bot, EVERYTHING, reference)
    if as_json:
        print_json(item.model_dump(mode="json") | more)
    else:
        await _print_one(bot, item, more, explained=steps == Steps())
    if error := more.get("retry", {}).get("replay", {}).get("error"):
        raise OperatorError(f"it could not be asked again: {error}")


async def _print_one(bot: Bot, item: Item, more: Data, *, explained: bool) -> None:
    _print_item(item)
    if explained:
        explain_text.why(await bot.db.read(why, bot.name, item.id))
    if "prompt" in more:
        explain_text.trace(more["prompt"])
    if "retry" in more:
        explain_text.replayed(more["retry"])


def _print_item(item: Item) -> None:
    who, where = item.name or item.account, f"{item.room}, " if item.room else ""
    say(f"{item.id}  {item.time:%Y-%m-%d %H:%M}  {who}  ({where}{item.audience})")
    if marks := [*map(REASONS.__getitem__, item.reasons), *["It is dealt with."] * item.handled]:
        say(f"  {' '.join(marks)}")
    say(f"  asked:   {quoted(item.question)}")
    if item.reply:
        votes = f"  ({item.likes} up, {item.dislikes} down)" * bool(item.likes or item.dislikes)
        say(f"  replied: {quoted(item.reply)}{votes}")
    for remark in item.remarks:
        say(f"  staff:   {quoted(remark.text)}  ({remark.name or remark.account})")
    if item.answer:
        say(f"  answer:  {quoted(item.answer)}")
    say("")


def _print_topics(found: Sequence[topics.Topic]) -> None:
    say("Unanswered questions, by topic")
    for topic in found:
        people = "1 person" if topic.people == 1 else f"{topic.people} people"
        say(f"  {topic.label}: {topic.count} from {people}")
        for item in topic.items[:_SHOWN_OF_EACH]:
            say(f"    {item.id}  {quoted(item.question)}")
        if topic.count > _SHOWN_OF_EACH:
            say(f"    and {topic.count - _SHOWN_OF_EACH} more")


def _print_corrections(found: Sequence[outdated.Correction], as_json: bool) -> None:
    if as_json:
        return print_json([correction.model_dump(mode="json") for correction in found])
    for correction in found:
        say(f"{correction.kind} {correction.where or '(removed)'}")
        say(f"  was: {quoted(correction.before)}")
        say(f"  now: {quoted(correction.after) if correction.after else '(removed)'}")
        for item in correction.replies:
            say(f"    {item.id}  {item.link or item.name}  {quoted(item.reply)}")
    if not found:
        say(f"No reply of the last {outdated.RECENT.days} days had text that was since corrected.")
