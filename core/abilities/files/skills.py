"""Skills: names and descriptions are always in the prompt, and the rest loads on demand."""

import asyncio
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session

from denizen.config.section import nearest
from denizen.core.abilities.files import folders, in_view, skill_folders, written_skills
from denizen.core.abilities.files.skill_folders import (
    LONGEST_DESCRIPTION,
    LONGEST_NAME,
    MAIN,
    Skill,
)
from denizen.core.abilities.files.stored import scope_of
from denizen.core.abilities.files.written_skills import KIND
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.commit import author_of
from denizen.core.agent.markup import element, escape, one_line, unescape
from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.text import decode
from denizen.core.agent.sources import quoted_in
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.audience import scope_of as scope_of_message
from denizen.core.base.errors import ToolError
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.models import tokens
from denizen.core.store.tables import Entry, Turn

log = logging.getLogger(__name__)

_LIST_SHARE, _BODY_SHARE = 10, 6  # of the window
_MOST_WRITTEN, _LONGEST_BODY, _LARGEST_BUNDLED, _TAUGHT_WITHIN = 50, 20_000, 1_000_000, 20
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_GUIDE = (
    "You have the skills below. When a task fits one, call load_skill first, and follow it. "
    "A loaded skill stays here until you call close_skill."
)


@dataclass(frozen=True)
class Known:
    skill: Skill
    entry: Entry | None = None

    @property
    def key(self) -> str:
        """Return the key to store, which is never a written skill's name, as that can be erased."""
        return self.entry.ref if self.entry else self.skill.name


class Skills(Ability):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._problems: set[str] = set()
        self._using = [tool(self.load_skill), tool(self.read_skill_file), tool(self.close_skill)]
        self._writing = [tool(self.write_skill)]

    async def offer(self, turn: TurnState) -> Offer:
        if not turn.model.calls_tools:
            return Offer()
        owner = "owners" in turn.draft.roles and turn.person.remember
        offer = Offer(self._writing if owner and self.bot.settings.write_skills else ())
        if known := await self._known(turn):
            turn.mark_read([item.entry for item in known.values() if item.entry])
            loaded = await self.bot.db.read(in_view.load, turn, KIND)
            offer += Offer(
                self._using,
                *await asyncio.to_thread(self._shown, known, list(loaded), turn.model.window),
            )
        return offer

    async def load_skill(self, turn: TurnState, name: str) -> str:
        """Read a skill's instructions."""
        found = await self._named(turn, name)
        in_view.keep(turn, KIND, found.key, True)
        return await asyncio.to_thread(self._body, found.skill, turn.model.window)

    async def read_skill_file(self, turn: TurnState, name: str, path: str, part: int = 1) -> str:
        """Read a file that comes with a skill, or a further part of its SKILL.md."""
        skill = (await self._named(turn, name)).skill
        return await asyncio.to_thread(
            self._file, skill, unescape(path).removeprefix("./"), part, turn.model.window
        )

    async def close_skill(self, turn: TurnState, name: str) -> str:
        """Put a loaded skill away, once its task is done."""
        in_view.keep(turn, KIND, (await self._named(turn, name)).key, None)
        return "Closed."

    async def write_skill(
        self, turn: TurnState, name: str, description: str = "", instructions: str = ""
    ) -> str:
        """Save a procedure that your owner taught you. description says when to use it. The same
        name replaces it; empty instructions remove it."""
        skill = Skill(name, one_line(unescape(description)), unescape(instructions).strip())
        _check(skill, await self._known(turn), scope_of_message(turn.message))

        def save(session: Session, committed: Turn) -> None:
            message, bot = turn.message, self.bot.name
            if asked := history.find(session, bot, message.platform, message.id):
                theirs = [e for e in turn.recent[-_TAUGHT_WITHIN:] if e.account == message.account]
                said = [asked, *(entry for entry in theirs if entry.author != "self")]
                author = author_of(session, turn, committed, said)
                quoted = quoted_in(session, turn, f"{skill.description}\n\n{skill.body}")
                written_skills.save(session, bot, skill, author, {asked.id, *quoted})

        turn.progress.on_commit.append(save)
        return "Saved, for the readers of this conversation." if skill.body else "Removed."

    async def _known(self, turn: TurnState) -> dict[str, Known]:
        """Return the readable skills by name. The operator's come before the bot's own."""
        entries = await self.bot.db.read_inline(written_skills.readable, self.bot.name, turn.reader)
        known = {entry.name: Known(written_skills.as_skill(entry), entry) for entry in entries}
        on_disk = await asyncio.to_thread(self._on_disk) if self.bot.settings.skills else []
        known |= {s.name: Known(s) for s, scope in reversed(on_disk) if turn.reader.may_read(scope)}
        return dict(sorted(known.items()))

    async def _named(self, turn: TurnState, name: str) -> Known:
        known, name = await self._known(turn), unescape(name).strip()
        if name not in known:
            raise ToolError(f"there is no such skill; {escape(nearest(name, list(known)))}")
        return known[name]

    def _roots(self) -> list[Path]:
        named = [*self.bot.settings.skills, *self.bot.settings.files]
        return [folders.located(self.bot.config.folder, folder.path) for folder in named]

    def _on_disk(self) -> list[tuple[Skill, str]]:
        found: dict[tuple[str, str], Skill] = {}
        problems: set[str] = set()
        listed = self.bot.settings.skills
        roots = self._roots()[: len(listed)]
        for folder, root in zip(listed, roots, strict=True):
            for skill in skill_folders.find(root, problems.add):
                # One that is listed by itself, or is a link into another list, has that audience.
                homes = [home for home in roots if (skill.folder or root).is_relative_to(home)]
                if max(homes, key=lambda home: len(home.parts), default=root) != root:
                    continue
                first = found.setdefault((skill.name, scope_of(folder)), skill)
                if first.folder != skill.folder:
                    problems.add(f"{skill.folder}: skipped, as {first.folder} has the same name")
        for problem in sorted(problems - self._problems):
            log.warning("%s", problem)
        self._problems = problems
        return [(skill, scope) for (_, scope), skill in found.items()]

    def _shown(self, known: dict[str, Known], loaded: list[str], window: int) -> tuple[str, str]:
        """Render the operator's skills for the system message, and the bot's own apart.

        A skill that the bot wrote may hold words that it copied from strangers.
        """
        by_key = {item.key: item.skill for item in known.values()}
        steady, changing = [_GUIDE], list[str]()
        for part, on_disk in ((steady, True), (changing, False)):
            if skills := [skill for skill in by_key.values() if bool(skill.folder) == on_disk]:
                part.append(_catalog(skills, window // _LIST_SHARE * len(skills) // len(by_key)))
        bodies: list[str] = []
        for skill in [by_key[key] for key in loaded if key in by_key]:
            body = self._body(skill, window)
            if bodies and tokens.count("\n".join([*bodies, body])) > window // _BODY_SHARE:
                body = element("loaded_skill", "No room; load it again to use it.", name=skill.name)
            bodies.append(body)
            (steady if skill.folder else changing).append(body)
        return "\n".join(steady), "\n".join(changing)

    def _body(self, skill: Skill, window: int) -> str:
        room = window // _BODY_SHARE
        names = tokens.clip(", ".join(self._bundled(skill)), room // 10)
        text, which = in_view.part_of(skill.body, 1, _part_budget(window))
        # The operator's own words are trusted, and reach the model as they were written.
        text = text if skill.folder else escape(text)
        return element("loaded_skill", text, name=skill.name, part=which, files=names)

    def _file(self, skill: Skill, path: str, part: int, window: int) -> str:
        bundled = self._bundled(skill)
        try:
            if path == MAIN:
                text = skill.body
            elif path not in bundled:
                raise ToolError(f"there is no such file; {escape(nearest(path, [MAIN, *bundled]))}")
            elif bundled[path].suffix.lower() in folders.BINARY_SUFFIXES:
                text = folders.read(bundled[path]).text
            else:
                text = decode(folders.read_bytes(bundled[path], _LARGEST_BUNDLED))
        except Unreadable as error:
            raise ToolError(f"{error}.") from None
        text, which = in_view.part_of(text, part, _part_budget(window))
        return element("skill_file", escape(text), skill=skill.name, path=path, part=which)

    def _bundled(self, skill: Skill) -> dict[str, Path]:
        found = folders.walk(skill.folder, self._roots(), log.debug) if skill.folder else {}
        return {name: path for name, path in found.items() if name.lower() != MAIN.lower()}


def _part_budget(window: int) -> int:
    return int(0.85 * window / _BODY_SHARE)


def _catalog(skills: list[Skill], budget: int) -> str:
    """List the skills. When there are too many, descriptions shorten before any name goes."""
    for length in (LONGEST_DESCRIPTION, 400, 200, 100, 50):
        listed = "\n".join(
            element("skill", escape(skill.description[:length]), name=skill.name)
            for skill in skills
        )
        if tokens.count(listed) <= budget:
            return element("skills", listed)
    return element("skills", tokens.clip(escape(", ".join(s.name for s in skills)), budget))


def _check(skill: Skill, known: dict[str, Known], scope: str) -> None:
    old = known.get(skill.name)
    if old and not old.entry:
        raise ToolError("the operator's skill of that name cannot be changed. Choose another name.")
    if not skill.body:
        if not (old and old.entry and old.entry.scope == scope):
            raise ToolError("give instructions. A skill can be removed only where it was written.")
    elif not _NAME.fullmatch(skill.name) or len(skill.name) > LONGEST_NAME:
        raise ToolError(f"name takes up to {LONGEST_NAME} of a-z, 0-9 and -, as in weekly-report.")
    elif not 0 < len(skill.description) <= LONGEST_DESCRIPTION:
        raise ToolError(f"description must have between 1 and {LONGEST_DESCRIPTION} characters.")
    elif len(skill.body) > _LONGEST_BODY:
        raise ToolError(f"instructions must have at most {_LONGEST_BODY} characters.")
    elif not old and sum(bool(item.entry) for item in known.values()) >= _MOST_WRITTEN:
        raise ToolError(f"you have written {_MOST_WRITTEN} skills. Remove one first.")
