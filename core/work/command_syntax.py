"""The list of chat commands, and how one is recognized in a message."""

import re
from typing import NamedTuple


class Usage(NamedTuple):
    """How a command is typed and what it does, as `!help` and a platform's own menu say it."""

    does: str
    forms: tuple[str, ...] = ("",)
    """What may follow its name. An empty form means that nothing need."""
    option: tuple[str, str] | None = None
    """The name and description of its argument, for a platform that asks for them."""
    for_owners: bool = False


COMMANDS = {
    "help": Usage("list what you can ask me to do with your data"),
    "memory": Usage(
        "what I know about you, as far as this room may hear",
        option=("page", "The page of a long list"),
    ),
    "forget": Usage(
        "erase all of it, or one thing",
        ("me", "WORDS", "L12"),
        ("what", "me, or a few words of it"),
    ),
    "confirm": Usage("go ahead with forgetting"),
    "optout": Usage("keep nothing that you say from now on"),
    "optin": Usage("remember you again"),
    "share": Usage(
        "let more rooms know a note about you",
        ("L12 public", "L12 community"),
        ("note", "Such as: L12 public"),
    ),
    "link": Usage(
        "join this account to another of yours, so that I know you on both",
        option=("code", "The code that I gave you"),
    ),
    "unlink": Usage("part this account from the others"),
    "whoami": Usage("the id that I know you by"),
    "teach": Usage(
        "correct me in every room", ("TEXT", "LABEL: TEXT", "OLD => NEW"), for_owners=True
    ),
    "pause": Usage("hold my replies, everywhere or here", ("", "here"), for_owners=True),
    "resume": Usage("answer again", ("", "here"), for_owners=True),
    "retract": Usage(
        "delete a reply, and drop what I learned in its turn", ("", "LINK"), for_owners=True
    ),
    "approve": Usage("post a held reply", ("NUMBER",), for_owners=True),
    "reject": Usage("discard a held reply", ("NUMBER",), for_owners=True),
}
"""Every chat command. Each is run by the function of its name in `core/admin/commands/`."""
_GAP = r"(?<![,:])[\s,:]++"  # only from its start, or a run of commas would be tried at each
# A display name may have several words. One in lower case starts a sentence instead.
_MENTION = re.compile(rf"@\S+(?: [^\sa-z@!/`]\S*){{0,3}}?{_GAP}(?=[@!/`])|@\S+{_GAP}")
# In ASCII, since a Turkish İ would match i, and then name no command.
_COMMAND = re.compile(rf"[!/]((?ai:{'|'.join(COMMANDS)}))(?:[.!]*\Z|\s+(.*))", re.DOTALL)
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
