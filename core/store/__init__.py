"""SQL, the only source of truth."""

# Whoever imports `Table` must find every table in its metadata.
from denizen.core.store import event_tables as event_tables
from denizen.core.store import log_tables as log_tables
from denizen.core.store import signals as signals
from denizen.core.store import tool_tables as tool_tables
