"""One bot, ready to take turns, and the surfaces that it is reached on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol

from denizen.config.bot import BotSettings
from denizen.config.loader import BotFile, Config
from denizen.config.models import ModelSettings
from denizen.core.audience import EVERYTHING, Reader
from denizen.core.base import secrets
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.memory.blocks import BlockSpec, block_specs
from denizen.core.memory.people import Person
from denizen.core.models import catalog
from denizen.core.models.client import Model
from denizen.core.platform.interface import Adapter, Platform
from denizen.core.search.index import VectorIndex
from denizen.core.store.database import Database


class Extension(Protocol):
    """What a bot needs of an ability. `core.agent.ability` has the base class, and its types."""

    async def offer(self, turn: Any) -> Any: ...

    async def tend(self) -> None: ...

    async def close(self) -> None: ...


class Watcher(Protocol):
    """Follows turns as they run. Nothing that it is shown is final until it is posted."""

    def writing(self, text: str) -> None:
        """The reply so far."""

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


class Bot:
    """Settings change in place when the file is reloaded; a broken file changes nothing."""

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
        secrets.register(
            [file.model, file.sleep_model, file.settings.listening, file.settings.attachments]
        )
        self.file = file
        self._models: list[tuple[ModelSettings, Model]] = []
        self.settings: BotSettings = file.settings
        self.specs: list[BlockSpec] = block_specs(
            self.name, file.settings, self.config.settings.blocks
        )

    @property
    def platforms(self) -> dict[Via, Surface]:
        return {via: one for via, one in self.surfaces.items() if not via.is_internal}

    @property
    def model(self) -> Model:
        return self._model_for(self.file.model)

    @property
    def sleep_model(self) -> Model:
        return self._model_for(self.file.sleep_model)

    @property
    def gate_model(self) -> Model:
        return self._model_for(catalog.gate_settings(self.file))

    def _model_for(self, wanted: ModelSettings) -> Model:
        """Made on first use, so that a command which calls no model does not look for one."""
        if not any(settings == wanted for settings, _ in self._models):
            self._models.append((wanted, self.make_model(wanted)))
        return next(model for settings, model in self._models if settings == wanted)

    def reader(self, message: Message, person: Person) -> Reader:
        if self.settings.privacy == "open":
            return EVERYTHING
        return Reader.of(message, person.accounts, person.communities, self.settings.staff_rooms)

    def via(self, platform: str, came_by: Via) -> Via:
        """The surface for a platform's posts. What a `simulate` or `chat` began stays there."""
        if came_by in self.surfaces and self.surfaces[came_by].mode != "live":
            return came_by
        return next((via for via in self.surfaces if via.source == platform), Via(platform))

    def is_owner(self, account: str) -> bool:
        return account in self.settings.owners
