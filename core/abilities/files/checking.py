"""What `denizen check` can tell about a bot's folders, without the store."""

import logging
from functools import partial

from denizen.config.library import FileFolder
from denizen.config.loader import BotFile, Config
from denizen.core.abilities.files import folders, skill_folders

log = logging.getLogger(__name__)


def problems(config: Config, file: BotFile) -> list[str]:
    found = []
    for key, listed in (("files", file.settings.files), ("skills", file.settings.skills)):
        for index, folder in enumerate(listed):
            if isinstance(folder, FileFolder) and folder.is_site:
                continue
            root = folders.located(config.folder, folder.path)
            if not root.is_dir():
                problem = (
                    f"{root} is not a folder; create it, or fix the path (a site needs https://)"
                )
                found.append(str(file.document.error([key, index], problem)))
            elif key == "skills":
                skill_folders.find(root, found.append)
            else:
                folders.readable(root, (), partial(log.warning, "%s"), config.folder)
    return found
