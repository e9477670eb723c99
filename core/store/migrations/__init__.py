"""Alembic migrations, run whenever the store is opened."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from denizen.core.base.errors import OperatorError

_FOLDER = Path(__file__).parent


def upgrade(connection: Connection, name: str) -> None:
    """Run the pending migrations in the caller's transaction, so a crash changes nothing."""
    # Files are named for their revision, which spares most starts the import of Alembic.
    known = sorted(path.name.split("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise OperatorError(f"{name}: written by a newer Denizen; upgrade Denizen to open it")
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
