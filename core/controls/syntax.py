"""Recognize a command in a message."""

import re
from typing import NamedTuple

NAMES = (
    *(
        "help",
        "whoami",
        "memory",
        "forget",
        "confirm",
        "optout",
        "optin",
        "share",
        "link",
        "unlink",
    ),
    *("teach", "pause", "resume", "retract", "approve", "reject"),
)
# A display name may have several words. One in lower case starts a sentence instead.
_MENTION = re.compile(r"@\S+(?: [^\sa-z@!/`]\S*){0,3}?[\s,:]+(?=[@!/`])|@\S+[\s,:]+")
_COMMAND = re.compile(rf"[!/]({'|'.join(NAMES)})(?:[.!]*\Z|\s+(.*))", re.I | re.DOTALL)
_TRAILING_MENTION = re.compile(r"(?:\A|\s)@\S+\Z")
_PLAIN_REQUESTS = {
    r"forget me|forget everything about me": ("forget", "me"),
    r"(do not|don['’]t|stop) remember(ing)? me": ("optout", ""),
}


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
    for request, command in _PLAIN_REQUESTS.items():
        if re.fullmatch(
            rf"(please )?({request})(,? please)?[.! ]*",
            _TRAILING_MENTION.sub("", text),
            re.IGNORECASE,
        ):
            return Command(*command)
    return None
