"""Change the files of bots that came from Letta, all or none."""

from pathlib import Path
from typing import Any

from sqlmodel import Session

from denizen.config.loader import Config, read_env
from denizen.config.text_files import read_text
from denizen.core.admin.transfer import bot_files, caller
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.store import state

Keys = dict[str, Any]


class Unsupported(OperatorError):
    """Letta can do this, and Denizen cannot."""

    def __init__(self, what: str, advice: str = "see docs/letta.md") -> None:
        super().__init__(f"{what} is not supported by Denizen; {advice}")


class Files:
    """The bot files that one request changes. None is written unless all are valid."""

    def __init__(self, session: Session, config: Config, bots: list[Bot]) -> None:
        self.session, self.config, self.bots = session, config, bots
        self._changed: dict[Path, Keys] = {}

    def new(self, name: str, keys: Keys) -> Keys:
        return self._changed.setdefault(bot_files.path_of(self.config, name), keys)

    def of(self, bot: Bot) -> Keys:
        """Return a bot's keys, to be changed in place."""
        path = self.path_of(bot)
        if path not in self._changed:
            self.config.bot(bot.name)  # the operator may have broken it meanwhile
            self._changed[path] = bot_files.read(read_text(path))
        return self._changed[path]

    def path_of(self, bot: Bot) -> Path:
        """Return the path of a bot's file, unless only its operator may change that."""
        path = bot.file.document.path
        if path.suffix == ".md" or not state.load(self.session, bot.name, caller.ABOUT):
            raise OperatorError(f"{bot.name} did not come from Letta; edit {path.name} yourself")
        return path

    def save(self) -> list[str]:
        """Write the files, and return the names of their bots."""
        texts = {path: bot_files.render(path, keys) for path, keys in self._changed.items()}
        for path, text in texts.items():
            bot_files.validate(path, text, read_env(self.config.folder))
        self.session.flush()
        for path, text in texts.items():
            bot_files.save(path, text)
        return [path.stem for path in texts]
