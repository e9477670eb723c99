"""Group the questions that got no answer by topic, to show what the bot's knowledge lacks."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from denizen.core.admin.likeness import likeness
from denizen.core.admin.review.exchanges import NO_ANSWER, Item
from denizen.core.base.errors import TryLater
from denizen.core.bot import Bot
from denizen.core.search import asking
from denizen.core.search.vectors import Vectors
from denizen.core.search.words import share_found
from denizen.core.work import budget

_ALIKE = 0.4
"""The least mean likeness within a topic, where unrelated texts have 0 and equal ones 1."""
_LABEL_TERMS, _STEM = 3, 5


class Topic(BaseModel):
    label: str
    count: int
    people: int
    items: list[Item]


async def group(bot: Bot, items: Sequence[Item]) -> list[Topic]:
    """Return the topics of the unanswered questions among these, the most asked first."""
    asked = [item for item in items if not set(item.reasons).isdisjoint(NO_ANSWER)]
    texts = [re.sub(r"<?@\S+", "", item.question).strip() or item.question for item in asked]
    groups = _merge(await _compare(bot, texts)) if len(texts) > 1 else [[0]] * len(texts)
    topics = [
        Topic(
            label=_label([texts[at] for at in members]),
            count=len(members),
            people=len({asked[at].account for at in members}),
            items=[asked[at] for at in sorted(members)],
        )
        for members in groups
    ]
    return sorted(topics, key=lambda topic: (-topic.people, -topic.count))


async def _compare(bot: Bot, texts: list[str]) -> Vectors:
    """Compare each pair of texts by meaning, or by their words while the embedder is down."""
    try:
        with budget.metering(bot):
            return await likeness(bot.index.embedder, texts)
    except TryLater:
        shares = np.array([[share_found(a, b) for b in texts] for a in texts], np.float32)
        return (shares + shares.T) / 2


def _merge(alike: Vectors) -> list[list[int]]:
    """Cluster by average linkage: join the two most alike groups, until none are alike enough."""
    groups, between = [[at] for at in range(len(alike))], alike.astype(float)
    np.fill_diagonal(between, -np.inf)
    while between.max() >= _ALIKE:
        one, other = sorted(divmod(int(between.argmax()), len(groups)))
        sizes = [len(groups[one]), len(groups[other])]
        between[one] = between[:, one] = np.average(between[[one, other]], 0, sizes)
        between[other] = between[:, other] = -np.inf
        groups[one], groups[other] = groups[one] + groups[other], []
    return list(filter(None, groups))


def _label(texts: Sequence[str]) -> str:
    """Name a topic by the words that its questions share, or else by its first question's."""
    subjects = [{term[:_STEM]: term for term in asking.subject_terms(text)} for text in texts]
    uses = Counter(stem for subject in subjects for stem in subject)
    spelled = {stem: term for subject in reversed(subjects) for stem, term in subject.items()}
    shared = [stem for stem, count in uses.most_common(_LABEL_TERMS) if count > 1]
    stems = shared or list(uses)[:_LABEL_TERMS]
    return ", ".join(spelled[stem] for stem in stems) or texts[0][:40]
