"""Decide what moderation labels mean for a post or an account, by Bluesky's moderation guide.

The bot reads as a person would who never opens what the app hides, and who opens what it only
warns of. It does not look at images that are behind a warning.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from denizen.adapters.bluesky.decoding import dig, items, string, time_of


@dataclass(frozen=True)
class Definition:
    """What one label value does. The fields are those of the protocol."""

    blurs: str
    default: str
    severity: str = "none"
    adult_only: bool = False

    @classmethod
    def parse(cls, declared: Any) -> "Definition":
        return cls(
            string(declared, "blurs"),
            string(declared, "defaultSetting") or "warn",
            string(declared, "severity"),
            dig(declared, "adultOnly") is True,
        )


_HIDE = Definition("content", "hide")
GLOBAL = {
    "!hide": _HIDE,
    "!takedown": _HIDE,
    "!suspend": _HIDE,
    "!warn": Definition("content", "warn"),
    "porn": Definition("media", "hide", adult_only=True),
    "sexual": Definition("media", "warn", adult_only=True),
    "graphic-media": Definition("media", "warn", adult_only=True),
    "gore": Definition("media", "warn", adult_only=True),
    "nudity": Definition("media", "ignore"),
}


@dataclass(frozen=True)
class Label:
    source: str
    value: str
    on_profile: bool
    """It is on the profile record, and so says nothing of the account's posts."""


def active(labels: Any) -> list[Label]:
    """Return the labels that are neither negated nor expired."""
    current: dict[Label, bool] = {}
    for one in sorted(items(labels), key=lambda one: string(one, "cts")):
        on_profile = string(one, "uri").endswith("/app.bsky.actor.profile/self")
        ends = time_of(string(one, "exp"))
        stands = not dig(one, "neg") and (ends is None or ends > datetime.now(UTC))
        current[Label(string(one, "src"), string(one, "val"), on_profile)] = stands
    return [label for label, stands in current.items() if stands]


@dataclass(frozen=True)
class Verdict:
    hidden_by: tuple[str, ...] = ()
    """The label values that hide it."""
    warnings: tuple[str, ...] = ()
    covers_media: bool = False
    covers_text: bool = False
    unsure: bool = False
    """It has a label whose definition cannot be had just now."""

    @property
    def hides(self) -> bool:
        return bool(self.hidden_by) or self.unsure

    def __or__(self, other: "Verdict") -> "Verdict":
        return Verdict(
            tuple(sorted({*self.hidden_by, *other.hidden_by})),
            tuple(sorted({*self.warnings, *other.warnings})),
            self.covers_media or other.covers_media,
            self.covers_text or other.covers_text,
            self.unsure or other.unsure,
        )


@dataclass
class Preferences:
    """The moderation settings that the bot's account has in the app."""

    adult_content: bool = False
    labelers: list[str] = field(default_factory=list)
    visibility: dict[tuple[str, str], str] = field(default_factory=dict)
    """By labeler and value. The labeler is empty for a global label."""
    hidden_posts: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, saved: Any) -> "Preferences":
        found = cls()
        for one in items(saved):
            match string(one, "$type").rpartition("#")[2]:
                case "adultContentPref":
                    found.adult_content = dig(one, "enabled") is True
                case "labelersPref":
                    found.labelers = [string(x, "did") for x in items(dig(one, "labelers"))]
                case "contentLabelPref":
                    key = string(one, "labelerDid"), string(one, "label")
                    found.visibility[key] = string(one, "visibility")
                case "hiddenPostsPref":
                    found.hidden_posts = set(map(str, items(dig(one, "items"))))
        return found

    def setting(self, label: Label, definition: Definition) -> str:
        """Return `hide`, `warn`, or another word if the label is to be ignored."""
        if label.value.startswith("!"):
            return definition.default
        if definition.adult_only and not self.adult_content:
            return "hide"
        chosen = (self.visibility.get((source, label.value)) for source in (label.source, ""))
        return next(filter(None, chosen), definition.default)


def judge(
    labels: Iterable[Label],
    preferences: Preferences,
    defined: Mapping[str, Mapping[str, Definition] | None],
) -> Verdict:
    """Combine labels into a verdict. `defined` has each labeler's values, or None if unknown."""
    verdict = Verdict()
    for label in labels:
        own = {} if label.value.startswith("!") else defined.get(label.source, {})
        definition = (own or {}).get(label.value) or GLOBAL.get(label.value)
        if definition is None:
            verdict |= Verdict(unsure=own is None)
        elif (setting := preferences.setting(label, definition)) == "hide":
            verdict |= Verdict((label.value,), (), True, definition.blurs == "content")
        elif setting == "warn" and (definition.blurs, definition.severity) != ("none", "none"):
            covers = definition.blurs != "none"
            verdict |= Verdict((), (label.value,), covers, definition.blurs == "content")
    return verdict
