"""How long traces and the log are kept."""

from datetime import timedelta

from denizen.core.memory import traces
from denizen.core.store import log
from denizen.core.store.database import Database
from denizen.core.store.tables import now

LOG_DAYS = 365


async def expire(db: Database, trace_days: float) -> None:
    """Delete expired traces and log lines, in short transactions so that replies go on."""
    for remove, days in ((traces.expire, trace_days), (log.expire, max(LOG_DAYS, trace_days))):
        while await db.write(remove, now() - timedelta(days=days)):
            pass
