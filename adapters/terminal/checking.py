"""`denizen check`, as far as it goes without the network or the store."""

from pathlib import Path

from denizen.adapters.terminal.printing import note, say
from denizen.config.loader import Config, load_config
from denizen.core.errors import AlreadyReported, OperatorError
from denizen.core.models.catalog import check_models
from denizen.core.platform import installed_platforms


def check(path: Path, online: bool) -> None:
    config = load_config(path)
    problems = {name: _problems(config, name) for name in config.bot_names()}
    if not problems:
        raise OperatorError(f"{config.bots_dir}: no bot files; add NAME.yaml with a `persona`")
    errors = list(dict.fromkeys(problem for found in problems.values() for problem in found))
    for error in errors:
        note(f"error: {error}")
    if online:
        from denizen.adapters.terminal import checking_online, opening

        if not opening.with_runtime(path, checking_online.check):
            raise AlreadyReported
    if errors:
        raise AlreadyReported


def _problems(config: Config, name: str) -> list[str]:
    try:
        file = config.bot(name)
        check_models(file, config)
    except OperatorError as error:
        return [str(error)]
    problems = []
    for platform in file.settings.platforms:
        try:
            file.platform(platform, installed_platforms())
        except OperatorError as error:
            problems.append(str(error))
    if not problems:
        where = ", ".join(file.settings.platforms) or "no platform yet"
        say(f"ok: {name} (model {file.model.name}; {where})")
    return problems
