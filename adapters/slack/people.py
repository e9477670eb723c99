"""Who a Slack user is, and whether they belong to the workspace."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from denizen.adapters.slack.api import Api, Denied, Identity, Json
from denizen.core.base.errors import TryLater

_AGE = 600
_WATCHED_AGE = 24 * 3600  # `user_change` events keep a bystander fresh meanwhile
_SINGLE_LOOKUPS = 25


@dataclass(frozen=True)
class Person:
    team: str
    name: str = ""
    timezone: str | None = None
    is_bot: bool = False
    member: bool | None = None
    """False for a guest or someone of another workspace; None if Slack has not said."""
    active: bool = True
    learned: float = field(default_factory=time.monotonic)


class People:
    def __init__(self, api: Api, me: Identity, staff: Collection[str], *, watched: bool) -> None:
        """Start an empty directory. `watched` says whether Slack's events will tell of changes."""
        self.watched = watched
        self._api = api
        self._me = me
        self._known: dict[str, Person] = {}
        self._staff = frozenset(staff)
        self._groups: dict[str, list[str]] = {}
        self._groups_due = 0.0

    def learn(self, user: Json) -> None:
        profile = user.get("profile") or {}
        team = user.get("team_id") or self._me.team
        if self._me.team in (user.get("enterprise_user") or {}).get("teams", ()):
            team = self._me.team
        limited = any(user.get(k) for k in ("is_restricted", "is_ultra_restricted", "is_stranger"))
        names = (profile.get("display_name"), profile.get("real_name"), user.get("real_name"))
        self._known[user["id"]] = Person(
            team=team,
            name=next(filter(None, names), user.get("name") or ""),
            timezone=user.get("tz") or None,
            is_bot=bool(user.get("is_bot")),
            member=team == self._me.team and not limited,
            active=not user.get("deleted"),
        )

    async def author(self, raw: Json) -> Person:
        """Return what is known of a message's author, from the message itself if need be."""
        if raw.get("user") and (person := await self.find(raw["user"], insist=True)):
            return person
        team = raw.get("user_team") or raw.get("team") or self._me.team
        name = raw.get("username") or (raw.get("bot_profile") or {}).get("name") or ""
        return Person(team, name, member=None if team == self._me.team else False)

    async def find(self, user: str, *, insist: bool = False) -> Person | None:
        if not self._learned_since(user, time.monotonic() - _AGE):
            with suppress(Denied, TryLater):
                await self._look_up(user, insist and user not in self._known)
        return self._known.get(user)

    async def is_staff(self, user: str | None) -> bool:
        if self._groups_due < time.monotonic():
            for group in (name for name in self._staff if name.startswith("S")):
                with suppress(Denied, TryLater):
                    answer = await self._api.call("usergroups.users.list", usergroup=group)
                    self._groups[group] = answer.get("users") or []
            self._groups_due = time.monotonic() + _AGE
        return user in self._staff or any(user in users for users in self._groups.values())

    async def any_outsider(self, users: Collection[str], *, insist: bool) -> bool:
        """Tell whether any of them is a guest or a stranger, and raise if Slack will not say."""
        users = [user for user in users if user != self._me.user]
        oldest = time.monotonic() - (_WATCHED_AGE if self.watched else _AGE)
        if sum(not self._learned_since(user, oldest) for user in users) > _SINGLE_LOOKUPS:
            with suppress(Denied):
                async for page in self._api.pages("users.list", "members", insist=True, limit=1000):
                    for listed in page:
                        self.learn(listed)
        for user in users:
            if not self._learned_since(user, oldest):
                try:
                    await self._look_up(user, insist)
                except Denied as error:
                    if error.code in ("user_not_found", "user_not_visible"):
                        return True
                    raise
            if (person := self._known.get(user)) and person.active and not person.member:
                return True
        return False

    def _learned_since(self, user: str, oldest: float) -> bool:
        return user in self._known and self._known[user].learned > oldest

    async def _look_up(self, user: str, insist: bool) -> None:
        answer = await self._api.call("users.info", insist=insist, user=user)
        if answer.get("user"):
            self.learn({**answer["user"], "id": user})
