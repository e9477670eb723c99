"""What the models cost, by bot, person, model and day."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

from sqlalchemy import literal_column
from sqlmodel import Session, col, func, select

from denizen.config.section import nearest
from denizen.core.admin.explain.turns import Data
from denizen.core.base.errors import OperatorError
from denizen.core.store.tables import Account, Job, Spend, now
from denizen.core.work import budget

GROUPS = ("bot", "person", "model", "day")
_SUMS = ("prompt_tokens", "completion_tokens", "cached_tokens")


def usage(
    session: Session,
    by: Sequence[str],
    bot: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> list[Data]:
    """Return a row of spend for each combination of `by`. Days are UTC, and both ends count.

    `usd` is None if any call's price is unknown; `known_usd` then sums the others.
    """
    for name in by:
        if name not in GROUPS:
            raise OperatorError(f"cannot group by '{name}'; {nearest(name, list(GROUPS))}")
    kind = func.coalesce(Job.kind, func.nullif(Spend.kind, ""), "replay")
    keys: dict[str, Any] = {
        "bot": col(Spend.bot),
        # Work that is no one's goes by its kind, and a replay has no job.
        "person": func.coalesce(Spend.account, Job.account, "(" + kind + ")"),
        "model": col(Spend.model),
        "day": budget.DAY,
    }
    groups = [keys[name].label(name) for name in dict.fromkeys(by)]
    columns: list[Any] = [
        *groups,
        budget.CALLS.label("calls"),
        *(func.coalesce(budget.total(getattr(Spend, name)), 0).label(name) for name in _SUMS),
        func.coalesce(func.sum(Spend.usd), 0.0).label("known_usd"),
        budget.CALLS.filter(col(Spend.usd).is_(None)).label("unpriced_calls"),
    ]
    named: list[Any] = [literal_column(str(place)) for place in range(1, len(groups) + 1)]
    query = select(*columns).select_from(Spend).group_by(*named).order_by(*named)
    if "person" in by:
        query = query.outerjoin(Job, col(Job.id) == Spend.job_id)
    if bot:
        query = query.where(Spend.bot == bot)
    if since:
        query = query.where(Spend.time >= datetime.combine(since, time.min, now().tzinfo))
    if until:
        query = query.where(Spend.time <= datetime.combine(until, time.max, now().tzinfo))
    rows = [dict(row) for row in session.connection().execute(query).mappings()]
    names = _names(session, bot) if "person" in by else {}
    for row in rows:
        row["known_usd"] = round(row["known_usd"], 8)
        row["usd"] = None if row["unpriced_calls"] else row["known_usd"]
        row |= {"name": names.get(row["person"], "")} if "person" in by else {}
    return rows


def report(
    session: Session,
    by: Sequence[str] = (),
    bot: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> Data:
    """Return a table for each of the four groups, or one table that is grouped by all of `by`."""
    if since and until and since > until:
        raise OperatorError(f"{since} is after {until}; swap --since and --until")
    tables = [list(dict.fromkeys(by))] if by else [[name] for name in GROUPS]
    return {
        "since": since and since.isoformat(),
        "until": until and until.isoformat(),
        "by": {",".join(names): usage(session, names, bot, since, until) for names in tables},
        "total": usage(session, [], bot, since, until)[0],
    }


def _names(session: Session, bot: str | None) -> dict[str, str]:
    query = select(Account.key, Account.name).where(Account.name != "")
    return dict(session.exec(query.where(Account.bot == bot) if bot else query).all())
