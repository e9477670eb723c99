"""Commands for a bot's owners."""

from denizen.core.admin import blocks, brakes
from denizen.core.admin.commands.request import Request
from denizen.core.audience import PUBLIC
from denizen.core.base.errors import OperatorError
from denizen.core.memory import editing, history
from denizen.core.store.tables import Outgoing


def teach(request: Request) -> str:
    """Add a public line to a block, or replace some words in one."""
    label, colon, rest = request.argument.partition(":")
    public = blocks.load(request.session, request.bot, view=PUBLIC)
    public.pop("emotion", None)  # it shows only the reason for the present mood
    named = bool(colon) and label.strip() in public
    label, text = (label.strip(), rest.strip()) if named else ("persona", request.argument.strip())
    old, arrow, new = (part.strip() for part in text.partition("=>"))
    if not old:
        return "Say `!teach` and what I should know, or `!teach OLD => NEW`."
    if arrow and not named:
        label = next((name for name, block in public.items() if old in block.text), label)
    if arrow:
        editing.replace_text(request.session, public[label], old, new)
    else:
        editing.append(request.session, public[label], text)
    return f"Learned, in `{label}`. It holds in every room."


def pause(request: Request) -> str:
    """Hold the bot's replies, everywhere or in this conversation."""
    if _set_paused(request, True):
        return "Paused here. Messages wait until `!resume here`."
    return "Paused everywhere. Messages wait until `!resume`."


def resume(request: Request) -> str:
    """Lift a pause."""
    session, bot = request.session, request.bot.name
    if not _set_paused(request, False):
        # The same words whether there are any or not: other rooms are not this room's business.
        return "Resumed, except in conversations that were paused with `!pause here`."
    if brakes.is_paused(session, bot):
        return "Resumed here, but I am still paused everywhere until `!resume`."
    return "Resumed here."


def retract(request: Request) -> str:
    """Delete a reply, and undo its turn."""
    sure = brakes.retract(request.session, _meant(request))
    done = "Retracted. I am deleting the post, and have dropped what I learned with it."
    return done if sure else f"{done} A part was on its way, so check that it is gone."


def approve(request: Request) -> str:
    """Let a held reply or tool call go ahead."""
    brakes.approve(request.session, _number(request), request.bot.name)
    return "Approved."


def reject(request: Request) -> str:
    """Discard a held reply, or refuse a held tool call."""
    brakes.reject(request.session, _number(request), request.bot.name)
    return "Rejected."


def _set_paused(request: Request, paused: bool) -> bool:
    """Pause or resume as the command asks, and tell whether it was for this conversation only."""
    if request.argument.lower() not in ("", "here"):
        raise OperatorError("add nothing for every room, or `here` for this conversation")
    conversation = request.job.conversation_id if request.argument else None
    brakes.set_paused(request.session, request.bot.name, paused, conversation)
    return conversation is not None


def _meant(request: Request) -> Outgoing:
    """Return the post that is named, or else replied to, or else last in this conversation."""
    session, bot, message = request.session, request.bot.name, request.message
    if request.argument:
        return brakes.find_post(session, bot, request.argument)
    posts = (history.own_post(session, bot, message.platform, ref) for ref in message.refers_to)
    return next(filter(None, posts), None) or brakes.last_post(
        session, bot, request.job.conversation_id
    )


def _number(request: Request) -> int:
    number = request.argument.removeprefix("#")
    if not number.isdecimal():
        raise OperatorError("add the reply's number")
    return int(number)
