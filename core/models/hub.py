"""Load a Hugging Face model from the local cache, and fetch it, with a progress bar, only once."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

log = logging.getLogger(__name__)

PROVIDER = "local"
# transformers resolves its names lazily, and fails when two threads do so at once.
IMPORTING = threading.RLock()


@cache  # a model and its tokenizer are fetched apart
def _announce(name: str) -> None:
    log.info("Fetching %s from Hugging Face. This happens once.", name)


def load(loader: Callable[..., Any], name: str, **options: Any) -> Any:
    with IMPORTING:
        from transformers.utils import logging as bars

        try:
            bars.disable_progress_bar()  # type: ignore[no-untyped-call]
            return loader(name, local_files_only=True, **options)
        except (OSError, ValueError, TypeError, AttributeError):  # absent, or partly fetched
            _announce(name)
            bars.enable_progress_bar()  # type: ignore[no-untyped-call]
            return loader(name, **options)
