"""Read the tags of passages."""

from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import Session, select

from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Tag

_TAGS = Prepared(
    select(Tag.entry_id, Tag.tag).where(one_of(Tag.entry_id, given("ids"))).order_by(Tag.tag)
)


def tags_of(session: Session, entry_ids: Sequence[int]) -> dict[int, list[str]]:
    tags: dict[int, list[str]] = defaultdict(list)
    for entry_id, tag in _TAGS.all(session, ids=entry_ids) if entry_ids else []:
        tags[entry_id].append(tag)
    return tags
