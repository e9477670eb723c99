"""`denizen init`, and the first run. Nothing that the operator wrote is overwritten."""

import io
import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from denizen.adapters.terminal.printing import note, say
from denizen.config.bot import BotSettings
from denizen.config.loader import FRONT_MATTER, Config, load_config, read_env
from denizen.config.section import nearest
from denizen.config.settings import Settings
from denizen.config.text_files import read_text
from denizen.core.errors import OperatorError
from denizen.core.platform import Platform, installed_platforms

FIRST_BOT = "moss"


def init(path: Path, bot: str, wanted: list[str]) -> None:
    platforms = installed_platforms()
    for name in wanted:
        if name not in platforms:
            raise OperatorError(f"unknown platform '{name}'; {nearest(name, sorted(platforms))}")
    config = write_starting_files(path)
    try:
        for name in wanted:
            _add_platform(config, bot, name, platforms[name].example())
        for name in wanted or sorted(platforms):
            say(f"\n{platforms[name].setup(bot, config.folder, read_env(config.folder))}")
    except OSError as error:
        raise _unwritable(error) from None
    if wanted:
        say("\nThen fill in .env, and run `denizen check --online` and `denizen run`.")
    else:
        say(f"\nTry `denizen chat {bot}`. To go live, run `denizen init --platform NAME`.")


def bot_to_chat_with(path: Path) -> str | None:
    """None once any bot names a platform."""
    config = load_config(path) if path.exists() else write_starting_files(path)
    names = config.bot_names()
    for name in names:
        try:
            if config.bot(name).settings.platforms:
                return None
        except OperatorError:
            return None  # `run` reports it, and runs the others
    if not names:
        raise OperatorError(f"{config.bots_dir}: no bot files; run `denizen init`")
    return FIRST_BOT if FIRST_BOT in names else names[0]


def write_starting_files(path: Path) -> Config:
    path = path / "denizen.yaml" if path.is_dir() else path
    try:
        _create(path, (files("denizen.config") / "example.yaml").read_text("utf-8"))
        config = load_config(path)
        if not config.bots_dir.exists() or not config.bot_names():
            for example in (files("denizen") / "bots").iterdir():
                if example.name.endswith((".yaml", ".md")):
                    _create(config.bots_dir / example.name, example.read_text("utf-8"))
        _create(config.folder / ".env", "# Keys and tokens. Keep this out of git.\n", 0o600)
        for name, schema in schemas(installed_platforms()).items():
            (config.folder / name).write_text(json.dumps(schema, indent=2) + "\n", "utf-8")
    except OSError as error:
        raise _unwritable(error) from None
    return config


def schemas(platforms: dict[str, type[Platform]]) -> dict[str, dict[str, Any]]:
    """JSON Schemas for editors, with the keys of each installed platform."""
    bot = BotSettings.model_json_schema()
    keys = {name: platform.model_json_schema() for name, platform in platforms.items()}
    for schema in keys.values():
        bot["$defs"] |= schema.pop("$defs", {})
    bot["properties"]["platforms"] |= {"properties": keys, "additionalProperties": False}
    return {"denizen.schema.json": Settings.model_json_schema(), "bot.schema.json": bot}


def _create(path: Path, text: str, mode: int = 0o644) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        path.write_text(text, "utf-8")
        note(f"Wrote {path}")


def _add_platform(config: Config, bot: str, name: str, keys: dict[str, str]) -> None:
    file = config.bot(bot)
    path, text = file.document.path, read_text(file.document.path)
    if name not in file.settings.platforms:
        if path.suffix.lower() != ".md":
            text = _with_platform(text, name, keys)
        else:
            match = FRONT_MATTER.match(text)
            front, body = (match[2], text[match.end() :]) if match else ("", f"\n{text}")
            text = f"---\n{_with_platform(front, name, keys)}---{body}"
        path.write_text(text, "utf-8")
        note(f"Added {name} to {path}")
    env = config.folder / ".env"
    saved = read_text(env).rstrip("\n") + "\n"
    variables = re.findall(r"\$\{(\w+)\}", " ".join(keys.values()))
    absent = [v for v in variables if not re.search(rf"^\s*(export )?{v}\s*=", saved, re.MULTILINE)]
    if absent:
        env.write_text(saved + "".join(f"{variable}=\n" for variable in absent), "utf-8")


def _with_platform(text: str, name: str, keys: dict[str, str]) -> str:
    yaml, written = YAML(), io.StringIO()  # this one keeps comments and layout
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    data = yaml.load(text) or {}
    data["platforms"] = data.get("platforms") or {}
    data["platforms"][name] = keys
    yaml.dump(data, written)
    return written.getvalue()


def _unwritable(error: OSError) -> OperatorError:
    return OperatorError(f"{error.filename}: cannot be written ({error.strerror}); check the path")
