"""Recognize a command in a message."""

import re
from typing import NamedTuple

NAMES = (
    *("help", "whoami", "memory", "forget", "confirm", "optout", "optin", "share", "link"),
    *("unlink", "teach", "pause", "resume", "retract", "approve", "reject"),
)
_GAP = r"(?<![,:])[\s,:]++"  # only from its start, or a run of commas would be tried at each
# A display name may have several words. One in lower case starts a sentence instead.
_MENTION = re.compile(rf"@\S+(?: [^\sa-z@!/`]\S*){{0,3}}?{_GAP}(?=[@!/`])|@\S+{_GAP}")
# In ASCII, since a Turkish İ would match i, and then name no command.
_COMMAND = re.compile(rf"[!/]((?ai:{'|'.join(NAMES)}))(?:[.!]*\Z|\s+(.*))", re.DOTALL)
_TRAILING_MENTION = re.compile(r"(?:\A|\s)@\S+\Z")
_PLAIN_REQUEST = re.compile(
    r"(please )?((?P<forget>forget (everything about )?me)"
    r"|(do not|don['’]t|stop) remember(ing)? me)(,? please)?[.! ]*",
    re.IGNORECASE,
)


class Command(NamedTuple):
    name: str
    argument: str


def parse_command(text: str) -> Command | None:
    text, start = text.strip(), 0
    while mention := _MENTION.match(text, start):
        start = mention.end()
    text = text[start:]
    if text.startswith("`") and text.endswith("`"):  # copied from the bot's own answer
        text = text.strip("` ")
    if match := _COMMAND.match(text):
        name, argument = match[1].lower(), match[2] or ""
        if name != "teach":  # where a name at the end is part of the lesson
            argument = _TRAILING_MENTION.sub("", argument)
        return Command(name, argument.strip())
    if request := _PLAIN_REQUEST.fullmatch(_TRAILING_MENTION.sub("", text)):
        return Command("forget", "me") if request["forget"] else Command("optout", "")
    return None
