"""Who may read each piece of text, worked out from the audience table and from nothing in core.

Each piece is a mark that is used once. The model only ever copies marks, so whatever stands in a
prompt, a post or a trace can be followed back to the person who said it.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

MARK = re.compile(r"zq\d+x")
WIDEST_FIRST = ["public", "community", "restricted", "private"]
MEMBER_OF = {"ada": ["T1"], "bob": ["T1", "T2"], "eve": ["T2"], "sam": ["T1"], "olga": ["T1"]}
STAFF, OWNER = "sam", "slack:olga"


@dataclass(frozen=True)
class Place:
    audience: str
    platform: str = "slack"
    community: str | None = None
    room: str | None = None
    person: str | None = None
    """Whose DM it is."""


@dataclass
class Text:
    place: Place
    author: str | None
    """None for the operator."""
    erased: bool = False
    granted: set[str] = field(default_factory=set)
    """Those for whom the bot wrote it down while they could read it. Their DMs may keep a copy."""


class Oracle:
    def __init__(self):
        self.texts = {}
        self.linked = defaultdict(set)

    def write(self, place, author):
        mark = f"zq{len(self.texts)}x"
        self.texts[mark] = Text(place, author)
        return mark

    def accounts(self, account):
        return {account, *self.linked[account]}

    def unlink(self, account):
        for key in self.accounts(account):
            self.linked.pop(key, None)

    def may_read(self, mark, here):
        text = self.texts[mark]
        there = text.place
        if text.erased or there.audience == "public":
            return not text.erased
        if here.audience == "private":
            own = self.accounts(here.person)
            joined = {(k.split(":")[0], c) for k in own for c in MEMBER_OF[k.split(":")[1]]}
            in_it = there.audience == "community" and (there.platform, there.community) in joined
            return in_it or not own.isdisjoint({text.author, there.person, *text.granted})
        if there.audience == "community":
            same = (here.platform, here.community) == (there.platform, there.community)
            return same and here.audience != "public"
        return here == there

    def faults_in(self, text, here=None):
        """Return what a text holds that is erased, or that a turn `here` may not read."""
        marks = sorted(set(MARK.findall(text)))
        faults = [f"{mark} is erased" for mark in marks if self.texts[mark].erased]
        kept = [mark for mark in marks if here and not self.texts[mark].erased]
        return faults + [
            f"{mark} from {self.texts[mark].place} is in {here}"
            for mark in kept
            if not self.may_read(mark, here)
        ]

    def narrow_to_dm(self, mark, account):
        text = self.texts[mark]
        text.place = Place("private", account.split(":")[0], person=account)
        text.granted = self.accounts(account)


def narrowed(place, room):
    """Return what a place becomes when a room is heard from with fewer readers."""
    same = (place.platform, place.room) == (room.platform, room.room)
    is_wider = WIDEST_FIRST.index(place.audience) < WIDEST_FIRST.index(room.audience)
    return room if same and is_wider else place
