"""`denizen init`, and the first run. Nothing that the operator wrote is overwritten."""

import io
import json
import re
from importlib.resources import files
from pathlib import Path

from ruamel.yaml import YAML

from denizen.adapters.terminal.printing import note, say
from denizen.config.loader import FRONT_MATTER, BotFile, Config, load_config, read_env
from denizen.config.schema import schemas
from denizen.config.section import nearest
from denizen.config.text_files import read_text
from denizen.core.admin.stories.format import FOLDER, StoryFile
from denizen.core.base.errors import OperatorError
from denizen.core.platform.interface import Platform, installed_platforms

FIRST_BOT = "moss"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def init(path: Path, bot: str | None, wanted: list[str]) -> None:
    platforms = installed_platforms()
    for name in wanted:
        if name not in platforms:
            raise OperatorError(f"unknown platform '{name}'; {nearest(name, sorted(platforms))}")
    if bot is not None and not re.fullmatch(r"[^\W_][\w-]{0,49}", bot):
        raise OperatorError(f"--bot {bot!r}: a name is one word of letters, digits, _ and -")
    config = write_starting_files(path)
    bot = bot or _usual_bot(config)
    if bot not in config.bot_names():
        persona = f"persona: I am {bot.title()}.\n"
        _create(config.bots_dir / f"{bot}.yaml", persona)
    _write_first_story(config, bot)
    for name in dict.fromkeys(wanted):
        renamed = _add_platform(config, bot, name, platforms[name])
        env = read_env(config.folder)
        env |= {usual: env.get(own, "") for usual, own in renamed.items()}
        steps = platforms[name].setup(bot, config.folder, env)
        for usual, own in renamed.items():
            steps = steps.replace(usual, own)
        say(f"\n{name.title()}\n{steps}")
    if wanted:
        say("\nThen fill in .env, and run `denizen check --online` and `denizen run`.")
    else:
        say(f"Try `denizen chat {bot}`, and check it with `denizen test`.")
        say(f"To go live, run `denizen init --platform NAME`: {', '.join(sorted(platforms))}.")


def bot_to_chat_with(path: Path) -> str | None:
    """Return the bot that `denizen start` chats with, or None if the bots should be run.

    It writes the starting files if there is no config.
    """
    exists = (path / "denizen.yaml" if path.is_dir() else path).exists()
    config = load_config(path) if exists else write_starting_files(path)
    for name in config.bot_names():
        try:
            if config.bot(name).settings.platforms:
                return None
        except OperatorError:
            return None  # `run` reports it, and runs the others
    return _usual_bot(config)


def write_starting_files(path: Path) -> Config:
    path = path / "denizen.yaml" if path.is_dir() else path
    _create(path, (files("denizen.config") / "example.yaml").read_text("utf-8"))
    config = load_config(path)
    if not config.bots_dir.exists() or not config.bot_names():
        for example in sorted((files("denizen") / "bots").iterdir(), key=str):
            if example.name.endswith((".yaml", ".md")):
                _create(config.bots_dir / example.name, example.read_text("utf-8"))
    _create(config.folder / ".env", "# Keys and tokens. Keep this out of git.\n", 0o600)
    ours = schemas(installed_platforms(), story=StoryFile)
    for name, schema in ours.items():  # these are ours, so they are kept current
        (config.folder / name).write_text(json.dumps(schema, indent=2) + "\n", "utf-8")
    return config


def _write_first_story(config: Config, bot: str) -> None:
    """Write an example story, unless the operator has a folder of stories already."""
    if not (config.folder / FOLDER).exists():
        example = (files("denizen.core.admin.stories") / "example.yaml").read_text("utf-8")
        named = example.replace(f"bot: {FIRST_BOT}", f"bot: {bot}")
        _create(config.folder / FOLDER / "remembers.yaml", named)


def _usual_bot(config: Config) -> str:
    names = config.bot_names()
    if not names:
        raise OperatorError(f"{config.bots_dir}: no bot files; run `denizen init`")
    return FIRST_BOT if FIRST_BOT in names else names[0]


def _create(path: Path, text: str, mode: int = 0o644) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        path.write_text(text, "utf-8")
        note(f"Wrote {path}")


def _add_platform(config: Config, bot: str, name: str, platform: type[Platform]) -> dict[str, str]:
    """Returns each variable's name for this bot, by its usual one: two bots share no login."""
    file, example = config.bot(bot), platform.example()
    others = "".join(read_text(path) for path in config.bot_paths() if path.stem != bot)
    usual = _VARIABLE.findall(" ".join(example.values()))
    taken = any(f"${{{variable}}}" in others for variable in usual)
    prefix = re.sub(r"^(?=\d)|[^A-Z0-9]", "_", f"{bot.upper()}_") if taken else ""
    keys = {key: _VARIABLE.sub(rf"${{{prefix}\1}}", value) for key, value in example.items()}
    if name not in file.settings.platforms:
        _write_platform(file, name, keys)
    used = _VARIABLE.findall(str(file.settings.platforms.get(name, keys)))
    env = config.folder / ".env"
    saved = read_text(env).rstrip("\n") + "\n"
    absent = [v for v in used if not re.search(rf"^\s*(export\s+)?{v}\s*=", saved, re.MULTILINE)]
    if absent:
        env.write_text(saved + "".join(f"{variable}=\n" for variable in absent), "utf-8")
    return {variable: prefix + variable for variable in usual if prefix + variable in used}


def _write_platform(file: BotFile, name: str, keys: dict[str, str]) -> None:
    path, text = file.document.path, read_text(file.document.path)
    if path.suffix.lower() != ".md":
        text = _with_platform(text, name, keys)
    else:
        match = FRONT_MATTER.match(text)
        front, body = (match[2], text[match.end() :]) if match else ("", f"\n{text}")
        text = f"---\n{_with_platform(front, name, keys)}---{body}"
    path.write_text(text, "utf-8")
    note(f"Added {name} to {path}")


def _with_platform(text: str, name: str, keys: dict[str, str]) -> str:
    yaml, written = YAML(), io.StringIO()  # this one keeps comments and layout
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    data = yaml.load(text)
    if data is None:  # nothing but comments, which it would drop
        written.write(text)
        data = {}
    data["platforms"] = data.get("platforms") or {}
    data["platforms"][name] = keys
    yaml.dump(data, written)
    return written.getvalue()
