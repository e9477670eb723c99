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
_LEADING_MENTIONS = re.compile(r"\A\s*(?:@\S+(?: [A-Z]\S*){0,3}?[\s,:]+(?=[@!/])|@\S+[\s,:]+)*")
_COMMAND = re.compile(rf"[!/]({'|'.join(NAMES)})(?:\s+(.*?))??(?:\s+@\S+)?\s*\Z", re.I | re.DOTALL)
_PLAIN_REQUESTS = {
    r"forget me|forget everything about me": ("forget", "me"),
    r"(do not|don['’]t|stop) remember(ing)? me": ("optout", ""),
}
_LONGEST = 4000


class Command(NamedTuple):
    name: str
    argument: str


def parse_command(text: str) -> Command | None:
    if len(text) > _LONGEST:
        return None
    text = _LEADING_MENTIONS.sub("", text)
    if match := _COMMAND.match(text):
        return Command(match[1].lower(), match[2] or "")
    for request, command in _PLAIN_REQUESTS.items():
        if re.fullmatch(rf"(please )?({request})(,? please)?[.! ]*", text.strip(), re.IGNORECASE):
            return Command(*command)
    return None
