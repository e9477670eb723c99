"""`denizen check`, as far as it goes without the network or the store."""

import logging
import os
from pathlib import Path

from denizen.adapters.terminal import events_check
from denizen.adapters.terminal.printing import complain, say
from denizen.config.loader import BotFile, Config, load_config
from denizen.core.abilities.files.checking import problems as library_problems
from denizen.core.abilities.tools.settings import tool_problems
from denizen.core.base import logs, secrets
from denizen.core.base.errors import AlreadyReported, OperatorError
from denizen.core.models.catalog import check_models
from denizen.core.platform.interface import Platform, installed_platforms

log = logging.getLogger(__name__)

_BOT_FILE_RULE = "a bot is a .yaml, .yml or .md file whose name does not begin with _, # or ~"


def check(path: Path, online: bool) -> None:
    config = load_config(path)
    logs.configure(config.settings.log)
    secrets.register_env(config.document.env)
    for unread in config.unread_paths():
        log.warning("%s: left out; %s", unread, _BOT_FILE_RULE)
    names = config.bot_names()
    if not names:
        raise OperatorError(f"{config.bots_dir}: no bot files; add NAME.yaml with a `persona`")
    files: dict[str, BotFile] = {}
    logins: list[tuple[Platform, str]] = []
    problems = _data_problems(config)
    for name in names:
        try:
            file = files[name] = config.bot(name)
            check_models(file, config)
        except OperatorError as error:
            problems.append(str(error))
        else:
            problems += _bot_problems(config, file, logins)
    events_check.draw(files)
    for problem in dict.fromkeys(problems):  # one in denizen.yaml is met once for each bot
        complain(problem)
    if online:
        from denizen.adapters.terminal import checking_online, opening

        if not opening.with_runtime(path, checking_online.check):
            raise AlreadyReported
    if problems:
        raise AlreadyReported


def _data_problems(config: Config) -> list[str]:
    folder = config.data_dir.absolute()
    present = next(place for place in [folder, *folder.parents] if place.exists())
    if present.is_dir() and os.access(present, os.W_OK):
        return []
    problem = f"{present} is not a folder that can be written; fix it or the path"
    return [str(config.document.error(["data_dir"], problem))]


def _bot_problems(config: Config, file: BotFile, logins: list[tuple[Platform, str]]) -> list[str]:
    problems = [*tool_problems(file, config), *library_problems(config, file)]
    problems += events_check.problems(config, file)
    for key in file.settings.platforms:
        try:
            platform = file.platform(key, installed_platforms())
        except OperatorError as error:
            problems.append(str(error))
            continue
        if other := next((bot for login, bot in logins if login == platform), None):
            doubled = f"{other} has the same login, so both would answer; give each its own"
            log.warning("%s", file.document.error(["platforms", key], doubled))
        logins.append((platform, file.name))
    if not problems:
        where = ", ".join(file.settings.platforms) or "no platform yet"
        own = [room for room in file.settings.rooms if room.model]
        models = [file.model.name, *(f"{file.models_in(x).reply.name} in {x.room}" for x in own)]
        say(f"ok: {file.name} (model {', '.join(models)}; {where})")
    return problems
