"""Find story files and read them, so that every mistake is reported before anything is played."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any, cast

from ruamel.yaml.nodes import MappingNode, SequenceNode

from denizen.config.document import Document
from denizen.config.loader import Config
from denizen.config.lost_text import KeyPath
from denizen.config.section import nearest
from denizen.config.text_files import open_binary, read_text
from denizen.core.admin.stories.format import FOLDER, Load, Played, Say, StoryFile, Wait
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message, storable
from denizen.core.store import queue
from denizen.core.work.message_lines import LineReader, to_message

log = logging.getLogger(__name__)

_SUFFIXES = (".yaml", ".yml")
# Under these keys even `null` is text, and an empty value is a mistake and not an absent key.
_NEVER_NULL = {"text", "answer", "has", "lacks", "judge", "calls", "never_calls", "wait", "silent"}
_NEVER_NULL |= {"reply_has", "reply_lacks", "reply_matches", "prompt_has", "prompt_lacks"}
_NEVER_NULL |= {"user", "expect", "memory"}


@dataclass(frozen=True)
class Step:
    line: int
    keys: Say | Wait | Load
    messages: list[Message] = field(default_factory=list)
    """The one that is said, or those that are loaded."""


@dataclass(frozen=True)
class Story:
    path: Path
    file: StoryFile
    steps: list[Step]

    @property
    def bot(self) -> str:
        return self.file.bot

    @property
    def messages(self) -> list[Message]:
        return [message for step in self.steps for message in step.messages]


def find_stories(config: Config, paths: Sequence[Path] = ()) -> list[Path]:
    """List the named files and all stories in the named folders; by default, in `stories/`."""
    found: list[Path] = []
    for path in paths or [config.folder / FOLDER]:
        if paths and not path.is_dir():
            found.append(path)
        elif inside := [file for file in sorted(path.rglob("*")) if _is_story(file)]:
            found += inside
        else:
            raise OperatorError(f"{path}: no stories here; write one, or run `denizen init`")
    return list(dict.fromkeys(found))


def _is_story(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.name[0] not in ".#~" and path.is_file()


def load_story(path: Path, config: Config) -> Story:
    return parse_story(read_text(path), path, config)


def parse_story(text: str, path: Path, config: Config) -> Story:
    """Read a story's text. `path` names it in errors, and its files are relative to it."""
    document = Document.parse(text, path, {})
    data = _as_written(document, document.root, []) if document.data else {}
    if isinstance(data.get("steps"), list):  # one by one, or an error would list every kind's
        data["steps"] = [_keys(document, step, at) for at, step in enumerate(data["steps"])]
    file = document.validate(StoryFile, data)
    if file.bot not in config.bot_names():
        hint = nearest(file.bot, config.bot_names())
        raise document.error(["bot"], f"no bot is named '{file.bot}'; {hint}")
    steps = [_step(document, keys, at) for at, keys in enumerate(file.steps)]
    story = Story(path, file, steps)
    _check_names(document, story)
    return story


def _as_written(document: Document, node: Any, at: KeyPath) -> Any:
    """Return the data with each scalar as its text, so that `no`, `007` and `1e3` stay as typed.

    A key that wants a number or a flag reads it from that text. A call's arguments keep their
    YAML types, since only the tool knows which it wants.
    """
    if at and at[-1] == "arguments":
        with suppress(LookupError):  # under a key that is not text, which is refused later
            return reduce(lambda data, key: data[key], at, cast(Any, document.data))
    if isinstance(node, SequenceNode):
        return [_as_written(document, item, [*at, index]) for index, item in enumerate(node.value)]
    if isinstance(node, MappingNode):
        pairs = [(str(key.value), value) for key, value in node.value]
        return {name: _as_written(document, value, [*at, name]) for name, value in pairs}
    is_null = str(node.tag).endswith(":null")
    if is_null and isinstance(at[-1], str) and at[-1] not in _NEVER_NULL:
        return None
    return storable(node.value)


def _keys(document: Document, data: Any, index: int) -> Say | Wait | Load:
    at: KeyPath = ["steps", index]
    if not isinstance(data, dict):
        raise document.error(at, "should be a message, such as {user: ada, text: Hi}, or a wait")
    if "wait" in data:
        return document.validate(Wait, data, at)
    if "load" in data:
        return document.validate(Load, data, at)
    if len(data) == 1 and not data.keys() & Say.model_fields.keys():
        (key,) = data
        raise document.error(at, f"unknown step '{key}'; {nearest(key, ['wait', 'load'])}")
    return document.validate(Say, data, at)


def _step(document: Document, keys: Say | Wait | Load, index: int) -> Step:
    at: KeyPath = ["steps", index]
    line, folder = document.line(at), document.path.parent
    if isinstance(keys, Wait):
        kinds = list(queue.BACKGROUND)
        named = [("background", kind, kinds) for kind in keys.background]
        for key, kind, known in [*named, *(("skip", kind, [*kinds, "all"]) for kind in keys.skip)]:
            if kind not in known:
                raise document.error([*at, key], f"unknown kind '{kind}'; {nearest(kind, known)}")
        return Step(line, keys)
    try:
        if isinstance(keys, Load):
            return Step(line, keys, _past_talk(folder / keys.load, keys.first))
        given = keys.model_dump(exclude={"gate", *Played.model_fields}, exclude_none=True)
        given = {key: value for key, value in given.items() if value != "" or key == "text"}
        return Step(line, keys, [to_message(given, folder)])
    except OperatorError as error:
        raise document.error(at, str(error)) from None


def _past_talk(path: Path, most: int | None) -> list[Message]:
    def report(problem: str) -> None:
        if problem.startswith("error: "):
            raise OperatorError(problem.removeprefix("error: "))
        log.warning("%s", problem.removeprefix("warning: "))

    with open_binary(path) as stream:
        lines = LineReader(stream, path, path.parent, report, ids_from_content=True)
        if not (messages := list(islice(lines, most))):
            raise OperatorError(f"{path}: it holds no message lines; add some")
    return messages


def _check_names(document: Document, story: Story) -> None:
    """Refuse a repeated id and an unknown person or room, with which a check could not fail."""
    ids: set[tuple[str, str]] = set()
    users: set[str] = set()
    rooms: set[str] = set()
    for index, step in enumerate(story.steps):
        for message in step.messages:
            if isinstance(step.keys, Say) and (message.platform, message.id) in ids:
                raise document.error(["steps", index, "id"], "is used twice; choose another")
            ids.add((message.platform, message.id))
            users.add(message.user)
            rooms.update(filter(None, [message.room]))
        for memory in step.keys.expect.memory if isinstance(step.keys, Played) else ():
            person = None if ":" in (memory.person or "") else memory.person
            for what, name, known in (("person", person, users), ("room", memory.room, rooms)):
                if name and name not in known:
                    hint = nearest(name, sorted(known)[:200])
                    problem = f"no step so far has the {what} '{name}'; {hint}"
                    raise document.error(["steps", index, "expect", "memory"], problem)
