"""Where an event's turn takes place, and so what it may read and where its answer goes."""

from dataclasses import dataclass
from typing import Literal

from denizen.config.places import Destination
from denizen.core.abilities.events import pending
from denizen.core.audience import audience_of
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.base.via import INTERNAL, Via
from denizen.core.bot import Bot, Surface
from denizen.core.platform.interface import Place

_NO_SOURCE = "this event began in no room or DM; give `to` a room or a person"


@dataclass(frozen=True)
class Placement:
    envelope: Message
    surface: Surface | None = None
    """Where its answer is posted, if it is."""


async def arrange(
    bot: Bot, via: Via, source: Message, to: Destination | Literal["source", "back"] | None
) -> Placement:
    """Decide where an event's turn runs. `back` is `source`, by a route of this bot's own."""
    if to is None:
        return Placement(source)
    if isinstance(to, Destination):
        return await _at(bot, via, source, to)
    if source.platform == INTERNAL:
        raise Refused(_NO_SOURCE)
    surface, audience = _surface(bot, via, source.platform), audience_of(source)
    if surface.mode != "live" or (source.route and audience == "public"):
        return Placement(source, surface)
    if audience == "private":  # one bot cannot write in another's DM
        own = to == "back" and source.route
        dm = Destination(person=source.account)
        return Placement(source, surface) if own else await _at(bot, via, source, dm)
    if not (source.route and source.room):
        raise Refused(_NO_SOURCE)
    # Time has passed, and the room may have other readers.
    place = await _locate(surface, Destination(room=f"{source.platform}:{source.room}"))
    now = {"audience": place.audience, "community": place.community}
    return Placement(source.model_copy(update=now), surface)


async def _at(bot: Bot, via: Via, source: Message, to: Destination) -> Placement:
    surface = _surface(bot, via, to.platform)
    place = await _locate(surface, to)
    if to.room and surface.mode != "live":
        # Nobody can say who reads it. A guess under its own name could narrow the real room.
        there = to.room == f"{source.platform}:{source.room}"
        room = source.room if there else f"{to.id} ({surface.mode})"
        place = Place(
            place.route, source.audience if there else "restricted", source.community, room
        )
    envelope = pending.new_envelope(
        to.platform,
        audience=place.audience,
        community=place.community,
        room=place.room,
        route=dict(place.route),
        timezone=source.timezone,
    )
    name = source.name if source.account == to.person else ""
    person = {"user": to.id, "name": name, "audience": "private"} if to.person else {}
    return Placement(envelope.model_copy(update=person), surface)


def _surface(bot: Bot, via: Via, platform: str) -> Surface:
    surface = bot.surfaces.get(bot.via(platform, via))
    if surface and surface.adapter:
        return surface
    if surface is None and platform not in bot.settings.platforms:
        raise Refused(f"{bot.name} cannot post on {platform}; add it to `platforms`, or fix `to`")
    raise TryLater(f"{platform} is not connected", after=1)


async def _locate(surface: Surface, to: Destination) -> Place:
    assert surface.adapter
    try:
        return await surface.adapter.locate(to)
    except (Refused, Gone) as error:
        raise Refused(f"cannot post to {to.room or to.person}: {error}") from None
