"""Read what was said while the bot was not listening."""

from collections.abc import AsyncIterator, Iterable

from denizen.adapters.slack.api import Api, Denied, Json

OLDER_PARENTS = 200


async def said_since(
    api: Api, channel: str, since: float, threads: Iterable[str]
) -> tuple[list[Json], float]:
    """Fetch a channel's messages and replies, oldest first, and the time they are complete to.

    History lists no replies, only each parent's `latest_reply`. So this reads on past `since` for
    parents with new replies, and asks after each of `threads` that lies further back still.
    """
    parents = await _parents(api, channel, since)
    newest = {ts: float(raw.get("latest_reply") or ts) for ts, raw in parents.items()}
    active = [ts for ts, raw in parents.items() if raw.get("latest_reply") and newest[ts] >= since]
    found = dict(parents)
    for thread in [*active, *(ts for ts in threads if ts not in parents)]:
        found |= {raw["ts"]: raw for raw in await _replies(api, channel, thread, since)}
    missed = [found[ts] for ts in sorted(found, key=float) if float(ts) >= since]
    return missed, max(newest.values(), default=0)


async def threads_since(api: Api, channel: str, since: float) -> AsyncIterator[Json]:
    """Yield a channel's messages a thread at a time, so that they need not fit in memory.

    Each thread comes oldest first.
    """
    older = 0
    async for page in api.pages("conversations.history", "messages", insist=True, channel=channel):
        for parent in page:
            if parent.get("thread_ts") not in (None, parent["ts"]):
                continue  # a reply that was also sent to the channel
            older += float(parent["ts"]) < since
            thread = {parent["ts"]: parent}
            if parent.get("latest_reply") and float(parent["latest_reply"]) >= since:
                thread |= {r["ts"]: r for r in await _replies(api, channel, parent["ts"], since)}
            for ts in sorted(thread, key=float):
                if float(ts) >= since:
                    yield thread[ts]
        if older >= OLDER_PARENTS:
            return


async def _parents(api: Api, channel: str, since: float) -> dict[str, Json]:
    parents: dict[str, Json] = {}
    async for page in api.pages(
        "conversations.history",
        "messages",
        insist=True,
        channel=channel,
        limit=500,
        include_all_metadata=True,
    ):
        parents |= {raw["ts"]: raw for raw in page}
        if sum(float(ts) < since for ts in parents) >= OLDER_PARENTS:
            break
    return parents


async def _replies(api: Api, channel: str, thread: str, since: float) -> list[Json]:
    try:
        return await api.collect(
            "conversations.replies",
            "messages",
            insist=True,
            channel=channel,
            ts=thread,
            oldest=f"{since:.6f}",
            inclusive=True,
            include_all_metadata=True,
        )
    except Denied:  # the thread was deleted
        return []
