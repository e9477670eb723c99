"""Link two accounts: a short-lived code, then a confirmation on each side that names the other."""

import secrets

from denizen.core.admin.commands.request import Request
from denizen.core.memory import people

_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def link(request: Request) -> str:
    """Take the next step in linking two accounts."""
    word, _, other = " ".join(request.argument.split()).partition(" ")
    if not word:
        code = "".join(secrets.choice(_ALPHABET) for _ in range(8))
        request.offer(f"link-code:{code}", {"account": request.message.account})
        return f"From your other account, send me `!link {code}` within 10 minutes."
    if word.lower() == "confirm":
        return _confirm(request, other.strip("`. "))
    return _redeem(request, word.strip("`.").upper())


def unlink(request: Request) -> str:
    """Part the speaker's account from those that it is linked to."""
    if len(request.person.accounts) == 1:
        return "This account is not linked to any other."
    people.unlink(request.session, request.bot.name, request.message.account)
    return "Unlinked. Each account keeps what was said on it."


def _redeem(request: Request, code: str) -> str:
    offer, me = request.offered(f"link-code:{code}"), request.message.account
    if offer is None:
        return "That code is unknown, used or expired. Send `!link` for a new one."
    other = offer["account"]
    if other in request.person.accounts:
        return "Send that code from the account that you want to add."
    request.offer(f"link-code:{code}", None)
    request.offer(_pair(me, other), {"confirmed": []})
    return (
        "Linked accounts can read all that either told me, DMs included, so go on only if both are "
        f"yours. Say `!link confirm {other}` here, and `!link confirm {me}` from the other account."
    )


def _confirm(request: Request, other: str) -> str:
    me = request.message.account
    offer = request.offered(_pair(me, other))
    if offer is None:
        return "No link with that account is waiting. Start with `!link`."
    if other not in offer["confirmed"]:
        request.offer(_pair(me, other), {"confirmed": [me]})
        return f"Confirmed here. Now say `!link confirm {me}` from `{other}`."
    request.offer(_pair(me, other), None)
    people.link(request.session, request.bot.name, me, other)
    return f"Linked with `{other}`. `!unlink` undoes it."


def _pair(one: str, other: str) -> str:
    return f"link:{' '.join(sorted([one, other]))}"
