"""`POST /bots/NAME/messages`: any program that can make a request can be a platform."""

import uuid
from datetime import UTC, datetime
from typing import Annotated, Literal

import httpx
from fastapi import APIRouter, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, field_validator

from denizen.adapters.web.surface import running_bot
from denizen.core.admin.review import ratings
from denizen.core.admin.review.ratings import Rating
from denizen.core.app.direct import Status
from denizen.core.app.service import Service
from denizen.core.base.message import NOBODY, Attachment, Audience, Message, Reading, Text, in_utc
from denizen.core.work.message_lines import as_heard_by

_PLATFORM = r"^[A-Za-z0-9_.-]{1,50}$"
Name = Annotated[Text, Field(max_length=500)]
Key = Annotated[Text, Field(min_length=1, max_length=500)]


class NamedFile(BaseModel):
    """The bot is told of it, and fetches nothing: there is no `path` and no `url`."""

    model_config = ConfigDict(extra="forbid")

    name: Name = ""
    media_type: Name = ""
    description: Text = ""


class MessageLine(BaseModel):
    """An unknown key is refused, since a misspelt `audience` would change who may read it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    user: Key
    text: Text
    id: Key | None = Field(None, description="Unique on its platform. Makes a retry harmless.")
    platform: str = Field("web", pattern=_PLATFORM)
    name: Name | None = None
    community: Name | None = None
    room: Name | None = None
    room_name: Name | None = None
    thread: Name | None = None
    audience: Audience = "private"
    time: Annotated[datetime, AfterValidator(in_utc)] | None = None
    author: Literal["person", "bot"] = "person"
    addressed: bool = Field(True, description="False for talk that the bot only overhears.")
    mentions: list[Key] = Field([], max_length=500)
    staff: bool = False
    link: Text | None = None
    refers_to: list[Key] = Field([], max_length=20)
    member_of: list[Key] | None = Field(None, max_length=500)
    timezone: Name | None = None
    attachments: list[NamedFile] = Field([], max_length=20)
    callback: HttpUrl | None = Field(None, description="Answer at once, and POST the reply here.")

    @field_validator("user")
    @classmethod
    def _somebody(cls, user: str) -> str:
        if user == NOBODY:
            raise ValueError("that id is reserved; choose another")
        return user

    @field_validator("time")
    @classmethod
    def _plausible(cls, time: datetime | None) -> datetime | None:
        if time and not datetime(1980, 1, 1, tzinfo=UTC) < time < datetime(2200, 1, 1, tzinfo=UTC):
            raise ValueError(f"this reads as {time:%Y-%m-%d}; write it like 2026-01-05T10:00:00Z")
        return time

    @field_validator("callback")
    @classmethod
    def _callable(cls, url: HttpUrl | None) -> HttpUrl | None:
        try:
            httpx.URL(str(url or "")).host  # noqa: B018 (reading it decodes it)
        except (httpx.InvalidURL, UnicodeError):
            raise ValueError("this is not an address that can be called") from None
        return url

    def message(self) -> Message:
        given = self.model_dump(exclude={"callback", "attachments", "text"}, exclude_none=True)
        given = {key: value for key, value in given.items() if value != ""}
        given |= {"id": self.id or uuid.uuid4().hex[:16], "platform": self.platform.lower()}
        files = tuple(
            Attachment(**file.model_dump(), reading=Reading()) for file in self.attachments
        )
        return Message(**given, text=self.text, attachments=files)


class ReplyLine(BaseModel):
    reply_to: str
    room: str | None
    text: str | None = Field(description="Null for silence, and while there is no reply yet.")
    status: Status
    reason: str | None


class RatingLine(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    reply_to: Key = Field(description="The id of the message whose reply is rated.")
    user: Key = Field(description="Who rates it. Their later rating replaces their earlier one.")
    rating: Rating | None = Field(description="Null takes a rating back.")
    platform: str = Field("web", pattern=_PLATFORM)


def router(service: Service) -> APIRouter:
    routes = APIRouter(tags=["messages"])

    @routes.post(
        "/bots/{name}/messages",
        responses={202: {"model": ReplyLine, "description": "Stored, and not answered yet"}},
    )
    async def send_message(
        name: str,
        line: MessageLine,
        response: Response,
        wait: Annotated[float, Query(ge=0, le=600, description="Seconds to wait.")] = 120,
    ) -> ReplyLine:
        """Have a bot answer a message. The same id again gets the same reply, and no new turn."""
        bot = running_bot(service, name)
        message = as_heard_by(bot, line.message())
        surface = await service.direct(bot)
        if line.callback:
            outcome = await surface.submit(bot, message, str(line.callback))
        else:
            outcome = await surface.ask(service.runtime, bot, message, seconds=wait)
        response.status_code = 200 if outcome.status == "done" else 202
        return ReplyLine(
            reply_to=message.id,
            room=message.room,
            text=outcome.text,
            status=outcome.status,
            reason=outcome.reason,
        )

    @routes.post("/bots/{name}/ratings")
    async def rate_reply(name: str, line: RatingLine) -> RatingLine:
        """Rate the reply to a message as good or bad. It starts no turn."""
        bot, platform = running_bot(service, name), line.platform.lower()
        await bot.db.write(ratings.rate, bot, platform, line.reply_to, line.user, line.rating)
        return line

    return routes
