"""Load `denizen.yaml` and the bot files that it points to."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dotenv.parser import parse_stream

from denizen.config.accounts import find_bad_accounts
from denizen.config.bot import BotSettings
from denizen.config.document import Document, S
from denizen.config.errors import OperatorError
from denizen.config.lost_text import KeyPath
from denizen.config.markdown import refuse_keys
from denizen.config.models import ModelSettings
from denizen.config.rooms import RoomSettings
from denizen.config.section import nearest
from denizen.config.settings import Settings
from denizen.config.text_files import read_text

_BOT_SUFFIXES = (".yaml", ".yml", ".md")
_MOST_SPACES = 200
FRONT_MATTER = re.compile(r"\A(\s*)---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Models:
    """The models that serve one room."""

    reply: ModelSettings
    sleep: ModelSettings
    gate: ModelSettings


@dataclass(frozen=True)
class BotFile:
    name: str
    settings: BotSettings
    model: ModelSettings
    sleep_model: ModelSettings
    document: Document

    def models_in(self, room: RoomSettings | None) -> Models:
        """Return a room's models. One with a model of its own shows its talk to no other."""
        if room is None or not (room.model or room.sleep_model):
            gate = self.settings.listening.model or ModelSettings()
            return Models(self.model, self.sleep_model, gate.over(self.sleep_model))
        reply = _in_place_of(self.model, room.model)
        sleep = _in_place_of(reply, room.sleep_model)
        return Models(reply, sleep, sleep)

    def every_model(self) -> Iterator[tuple[KeyPath, ModelSettings]]:
        """Yield each model that the bot may call, with the key that chooses it."""
        yield ["model"], self.model
        yield ["sleep", "model"], self.sleep_model
        yield ["listening", "model"], self.models_in(None).gate
        for index, room in enumerate(self.settings.rooms):
            if room.model:
                yield ["rooms", index, "model"], self.models_in(room).reply
            if room.sleep_model:
                yield ["rooms", index, "sleep_model"], self.models_in(room).sleep

    def with_model(self, name: str) -> "BotFile":
        """Return this file with another model answering in every room, for trying that out."""
        model = ModelSettings(name=name).over(self.model)
        rooms = [room.model_copy(update={"model": None}) for room in self.settings.rooms]
        return replace(
            self,
            settings=self.settings.model_copy(update={"rooms": rooms}),
            model=model,
            sleep_model=self.sleep_model if self.settings.sleep.model else model,
        )

    def platform(self, name: str, installed: Mapping[str, type[S]]) -> S:
        """Validate one platform's keys, apart from the rest, so that a mistake stops only it."""
        at = ["platforms", name]
        if name not in installed:
            raise self.document.error(at, f"unknown platform; {nearest(name, sorted(installed))}")
        data = self.document.expand(self.settings.platforms[name] or {}, at)
        return self.document.validate(installed[name], data, at)


@dataclass(frozen=True)
class Config:
    settings: Settings
    document: Document

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def data_dir(self) -> Path:
        return self.folder / self.settings.data_dir

    @property
    def bots_dir(self) -> Path:
        return self.folder / self.settings.bots

    def bot_names(self) -> list[str]:
        return sorted({path.stem for path in self.bot_paths()})

    def bot_paths(self) -> list[Path]:
        return [path for path in self._listing() if _is_bot_file(path)]

    def unread_paths(self) -> list[Path]:
        """Return what lies in the folder of bot files, but is not read as a bot."""
        own = (self.data_dir, *self.folder.glob("*.schema.json"))
        return [path for path in self._listing() if not _is_bot_file(path) and path not in own]

    def _listing(self) -> list[Path]:
        """List the folder of bot files, without hidden files, a README or the config itself."""
        try:
            paths = sorted(self.bots_dir.iterdir())
        except OSError as error:
            problem = f"cannot read the folder {self.bots_dir} ({error.strerror})"
            raise self.document.error(["bots"], f"{problem}; create it or fix the path") from None
        return [
            path
            for path in paths
            if not path.name.startswith(".")
            and path.stem.lower() != "readme"
            and os.path.realpath(path) != os.path.realpath(self.document.path)
        ]

    def bot(self, name: str) -> BotFile:
        paths = [path for path in self.bot_paths() if path.stem == name]
        if not paths:
            hint = nearest(name, self.bot_names())
            raise OperatorError(f"{self.bots_dir}: no bot is named '{name}'; {hint}")
        if len(paths) > 1:
            raise OperatorError(f"{paths[0]} and {paths[1]} name the same bot; remove one")
        document = _bot_document(paths[0], read_env(self.folder))
        settings = bot_settings(document)
        shared = [block.label for block in self.settings.blocks]
        for index, label in enumerate(settings.shared_blocks):
            if label not in shared:
                problem = f"{self.document.path} has no block '{label}'; {nearest(label, shared)}"
                raise document.error(["shared_blocks", index], problem)
        model = (settings.model or ModelSettings()).over(self.settings.model)
        sleep_model = (settings.sleep.model or ModelSettings()).over(model)
        file = BotFile(name, settings, model, sleep_model, document)
        for at, chosen in file.every_model():
            if any(one.name == "auto" and (one.api_base or one.api_key) for one in chosen.chain):
                source = self.document if at == ["model"] and not settings.model else document
                raise source.error(at, "api_base and api_key need a model; add `name`")
        return file


def _in_place_of(default: ModelSettings, own: ModelSettings | None) -> ModelSettings:
    """Fill a room's model from a default, whose fallbacks do not follow it to another server."""
    if own is None:
        return default
    model = own.over(default)
    return model.model_copy(update={"fallbacks": own.fallbacks}) if own.api_base else model


def load_config(path: Path) -> Config:
    if path.is_dir():
        path = path / "denizen.yaml"
    if not path.exists():
        raise OperatorError(f"{path}: no such file; run `denizen init`, or pass --config PATH")
    document = Document.parse(read_text(path), path, read_env(path.parent))
    return Config(document.validate(Settings, document.expand(document.data)), document)


def read_env(folder: Path, exported: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the variables of a folder's `.env`, with exported ones over them, and none empty."""
    path = folder / ".env"
    text = read_text(path) if path.is_file() else ""
    # python-dotenv's time grows with the square of a run of spaces.
    if spaces := re.search(rf"[^\S\n]{{{_MOST_SPACES + 1}}}", text):
        line = text.count("\n", 0, spaces.start()) + 1
        raise OperatorError(f"{path}:{line}: over {_MOST_SPACES} spaces in a row; remove them")
    saved = {}
    for entry in parse_stream(io.StringIO(text)):
        written = entry.original.string  # it begins with the blank lines above it
        line = entry.original.line + written.removesuffix(written.lstrip()).count("\n")
        if entry.error or (entry.key and (entry.value is None or "=" in entry.key)):
            raise OperatorError(f"{path}:{line}: expected NAME=value; close any quote, or add a #")
        if re.match(r"[^=#]*=\s*[\u2018-\u201e]", written):
            raise OperatorError(f"{path}:{line}: curly quotes would join the value; remove them")
        if entry.key:
            saved[entry.key] = entry.value
    return {key: value for key, value in [*saved.items(), *exported.items()] if value}


def bot_settings(document: Document) -> BotSettings:
    """Validate a bot file. Its platforms' keys and variables are left for `BotFile.platform`."""
    data = {
        key: value if key == "platforms" else document.expand(value, [key])
        for key, value in document.data.items()
    }
    settings = document.validate(BotSettings, data)
    for at, problem in find_bad_accounts(settings):
        raise document.error(at, problem)
    return settings


def _is_bot_file(path: Path) -> bool:
    return path.suffix.lower() in _BOT_SUFFIXES and path.name[0] not in "_#~"


def _bot_document(path: Path, env: Mapping[str, str]) -> Document:
    parse = _parse_markdown if path.suffix.lower() == ".md" else Document.parse
    return parse(read_text(path), path, env)


def _parse_markdown(text: str, path: Path, env: Mapping[str, str]) -> Document:
    """Return the file's keys, with its body as `persona`. Keys in the body are refused."""
    match = FRONT_MATTER.match(text)
    if match is None and re.match(r"\s*---[ \t]*\n", text):
        raise OperatorError(f"{path}:1: the front matter is not closed; end it with a --- line")
    # The blank lines keep the line numbers of errors true.
    front = "\n" * (match[1].count("\n") + 1) + match[2] if match else ""
    document = Document.parse(front, path, env)
    body_start = match.end() if match else 0
    refuse_keys(text[body_start:], path, first_line=text.count("\n", 0, body_start) + 1)
    if body := text[body_start:].strip():
        if "persona" in document.data:
            raise document.error(["persona"], "the body of the file is the persona; drop this key")
        document.data["persona"] = body
    return document
