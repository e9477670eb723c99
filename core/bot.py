"""One bot, ready to take turns, and the surfaces that it is reached on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, Protocol

from denizen.config.bot import BotSettings
from denizen.config.loader import BotFile, Config
from denizen.config.models import ModelSettings
from denizen.config.rooms import Instructions, RoomSettings
from denizen.core.audience import OPEN, Reader
from denizen.core.base import secrets
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.memory.blocks import BlockSpec, block_specs
from denizen.core.memory.people import Person
from denizen.core.models import catalog
from denizen.core.models.client import Model
from denizen.core.platform.interface import Adapter, Platform
from denizen.core.search.index import VectorIndex
from denizen.core.store import prepared
from denizen.core.store.database import Database
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Conversation, Job


class Extension(Protocol):
    """What a bot needs of an ability. `core.agent.ability` has the base class, and its types."""

    async def offer(self, turn: Any) -> Any: ...

    async def tend(self) -> None: ...

    async def close(self) -> None: ...


class Watcher(Protocol):
    """Follows turns as they run. Nothing that it is shown is final until it is posted."""

    def writing(self, text: str) -> None:
        """Show the reply as far as it has been written."""

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None: ...


@dataclass
class Surface:
    via: Via
    """Names the surface on its jobs, so that no other process takes them."""
    platform: Platform
    mode: Literal["live", "simulated", "chat", "replay"] = "live"
    adapter: Adapter | None = None
    """None while it is not connected; replies wait in the outbox."""
    watcher: Watcher | None = None
    problem: str | None = None
    leads: Callable[[], bool] = field(default=lambda: True)
    """Whether this process is the one that listens and posts there."""

    @property
    def can_post(self) -> bool:
        return self.adapter is not None and self.leads()


class Room:
    """What a bot is like in one room: its file, with that room's entry under `rooms` applied."""

    def __init__(self, bot: "Bot", own: RoomSettings | None) -> None:
        self._bot, self.own = bot, own
        self.key = own.room if own else None

    def model_for(self, job: Job) -> Model:
        """Return the model that does this kind of work here."""
        models = self._bot.file.models_in(self.own)
        if job.kind == "listen":
            return self._bot.model_with(models.gate)
        return self._bot.model_with(models.sleep if job.kind in BACKGROUND else models.reply)

    @property
    def instructions(self) -> Instructions:
        """Return the bot's instructions, followed by the room's."""
        both = [self._bot.settings.instructions, *([self.own.instructions] if self.own else [])]
        return Instructions(
            reply="\n\n".join(one.reply.strip() for one in both).strip(),
            learning="\n\n".join(one.learning.strip() for one in both).strip(),
        )

    @property
    def vision(self) -> bool | None:
        """Return whether the model that answers here sees images, if the operator has said."""
        if self.own and (self.own.model or self.own.vision is not None):
            return self.own.vision
        return self._bot.settings.attachments.vision

    def withholds(self, tool: str) -> bool:
        return self.own is not None and any(fnmatchcase(tool, x) for x in self.own.without_tools)


class Bot:
    """One bot, with its settings, models and surfaces.

    Settings change in place when the file is reloaded; a broken file changes nothing.
    """

    def __init__(
        self, file: BotFile, config: Config, index: VectorIndex, peers: Mapping[str, "Bot"]
    ) -> None:
        self.name = file.name
        self.config = config
        self.index = index
        self.db: Database = index.db
        self.surfaces: dict[Via, Surface] = {}
        self.peers = peers
        """Every bot that this process has open, by name."""
        self.abilities: list[Extension] = []
        self.wake: Callable[[], None] = lambda: None
        """Has the worker look for new jobs at once."""
        self.make_model: Callable[[ModelSettings], Model] = partial(Model, data_dir=config.data_dir)
        """A story puts its own here, to record requests and to give scripted answers."""
        self.load(file)

    def load(self, file: BotFile) -> None:
        catalog.check_models(file, self.config)
        secrets.register([*(model for _, model in file.every_model()), file.settings.attachments])
        self.file = file
        self._models: list[tuple[ModelSettings, Model]] = []
        self.settings: BotSettings = file.settings
        self._rooms = {room.room: room for room in file.settings.rooms}
        self.specs: list[BlockSpec] = block_specs(
            self.name, file.settings, self.config.settings.blocks
        )

    @property
    def platforms(self) -> dict[Via, Surface]:
        return {via: one for via, one in self.surfaces.items() if not via.is_internal}

    @property
    def model(self) -> Model:
        """Return the model of rooms that have none of their own. A turn uses `turn.model`."""
        return self.model_with(self.file.model)

    def room(self, place: Message | Conversation | None) -> Room:
        """Return what the bot is like where a message was said, or a conversation is held."""
        if place is None:
            return Room(self, None)
        own = self._rooms.get(f"{place.platform}:{place.room}")
        if own is None and place.parent_room:
            own = self._rooms.get(f"{place.platform}:{place.parent_room}")
        return Room(self, own)

    def room_of(self, job: Job, conversation: Conversation) -> Room:
        """Return the room that a job works in. Reflection on a whole community is in none."""
        is_wider = job.kind == "reflect" and conversation.audience in ("public", "community")
        return self.room(None if is_wider else conversation)

    async def model_for(self, job: Job) -> Model:
        """Return the model that a job's turn will have, before that turn is loaded."""
        if not self._rooms or job.conversation_id is None:
            return self.room(None).model_for(job)
        conversation = await self.db.read_inline(prepared.get, Conversation, job.conversation_id)
        return self.room_of(job, conversation).model_for(job)

    async def ready_model(self, job: Job) -> Model:
        """Return a job's model, once its window and abilities are known."""
        model = await self.model_for(job)
        await model.ready()
        return model

    def model_with(self, wanted: ModelSettings) -> Model:
        """Return a model, made on first use, so that a command which calls none looks for none."""
        if not any(settings == wanted for settings, _ in self._models):
            self._models.append((wanted, self.make_model(wanted)))
        return next(model for settings, model in self._models if settings == wanted)

    def reader(self, message: Message, person: Person) -> Reader:
        if self.settings.privacy == "open":
            return OPEN
        return Reader.of(message, person.accounts, person.communities, self.settings.staff_rooms)

    def via(self, platform: str, came_by: Via) -> Via:
        """Return the surface for a platform's posts. What `simulate` or `chat` began stays put."""
        if came_by in self.surfaces and self.surfaces[came_by].mode != "live":
            return came_by
        return next((via for via in self.surfaces if via.source == platform), Via(platform))

    def is_owner(self, account: str) -> bool:
        return account in self.settings.owners
