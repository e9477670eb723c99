"""The `limits` of a bot file."""

from pydantic import Field

from denizen.config.places import AccountKey
from denizen.config.section import Section


class Limits(Section):
    allow: list[AccountKey] = Field(default_factory=list)
    """If set, only these accounts and the owners are heard. `slack:*` matches a whole platform."""
    block: list[AccountKey] = Field(default_factory=list)
    """Accounts that are never heard."""
    turns_per_hour: int = Field(default=60, ge=1)
    """The most replies that one person gets in an hour."""
    daily_usd: float = Field(default=10, ge=0)
    """The most that the bot may spend in a UTC day. If you set it, each model needs a price."""
    daily_tokens: int | None = Field(default=None, ge=0)
    """The most tokens in a UTC day. By default 20 million, and no cap in `chat` and `simulate`."""
    bot_exchanges: int = Field(default=4, ge=0)
    """The most replies to flagged bots in a conversation, until a person speaks there."""
    exchanges: int = Field(default=30, ge=1)
    """The most replies to one account in a conversation without an hour's break; 5x in a DM."""
    message_characters: int = Field(default=40_000, ge=1)
    """A longer message is refused without a model call."""
    reply_posts: int = Field(default=10, ge=1)
    """The most posts that one reply may take; the rest is cut."""
    outage_notice_seconds: float = Field(default=60, ge=0)
    """How long a message waits on the model before its author is told."""
