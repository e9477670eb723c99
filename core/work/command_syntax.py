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

_OPENING = (
    r"(?:(?:hey|hi|ok|okay|oh|actually|now|also|and|please|pls|kindly|just|can you|could you"
    r"|will you|would you|i (?:want|need|would like) you to|i['’]d like you to),? ){0,4}"
)
_I_SAID = r"(?:that )?i(?:['’]ve| have)? (?:just |ever )?(?:said|told you|wrote|mentioned|shared)"
_THING = r"(?P<thing>[^\s,;:.!?]+(?:[ .][^\s,;:.!?]+){0,11}?)"
_FROM_MEMORY = " from (?:your )?(?:memory|notes)"
_CLOSING = r"(?:,? (?:please|pls|for me|now))?(?:[,.?]? (?:thanks|thank you))?[.!? ]*"
# Only a whole message counts, so "forget what I said about Go, use Rust" goes to the model.
_REQUESTS_TO_FORGET = [
    re.compile(f"{_OPENING}{form}{_CLOSING}", re.IGNORECASE)
    for form in (
        rf"(?:forget|erase|delete)(?: about)? (?:what|all|everything|anything) "
        rf"(?:{_I_SAID}|you know|you remember)(?: earlier| before)? (?:about|regarding) {_THING}",
        rf"forget (?P<thing>everything|all) {_I_SAID}",
        rf"(?:forget|erase|delete|remove|wipe) (?=my ){_THING}{_FROM_MEMORY}",
        rf"forget (?:about |everything about |that )?(?=my |our |me\b){_THING}",
        rf"forget that (?=i\b){_THING}",
    )
]
# These go on to ask for something else, or take back a question and nothing that is kept.
_NOT_A_THING = re.compile(
    r"\b(?:and|but|then|instead)\b|\s[-–—]|^me .|^(?:it|that|this)$"
    r"|\b(?:question|request|instruction)s?$|^i (?:even |ever )?(?:asked|said anything)",
    re.IGNORECASE,
)
_LONGEST_REQUEST = 200


class Command(NamedTuple):
    name: str
    argument: str


def parse_command(text: str, *, addressed: bool = True) -> Command | None:
    """Return the command that a message is, typed as one or asked for in plain English."""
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
    # People say "forget what I said" to each other too.
    thing = _thing_to_forget(_TRAILING_MENTION.sub("", text)) if addressed else None
    return Command("forget", thing) if thing else None


def _thing_to_forget(text: str) -> str | None:
    for pattern in _REQUESTS_TO_FORGET if len(text) <= _LONGEST_REQUEST else ():
        if request := pattern.fullmatch(text):
            return None if _NOT_A_THING.search(request["thing"]) else request["thing"]
    return None
