import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, create_mock_engine

from denizen.core.base.errors import OperatorError
from denizen.core.store import state
from denizen.core.store.database import Database, StoreError
from denizen.core.store.sqlite import FILE_NAME
from denizen.core.store.tables import Table


@pytest.fixture
def path(tmp_path):
    Database(tmp_path).close()
    return tmp_path / FILE_NAME


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_the_migrations_make_the_tables_that_the_code_declares(path):
    def not_the_word_index(name, kind, _):
        return not (kind == "table" and name.startswith("entry_words"))

    engine = create_engine(f"sqlite:///{path}")
    with engine.connect() as connection:
        options = {"include_name": not_the_word_index, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, Table.metadata) == []
        # Alembic does not compare this, and ids are watermarks.
        made = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
        never_reused = set(connection.exec_driver_sql(made).scalars())
    engine.dispose()
    tables = Table.metadata.tables.values()
    assert never_reused == {t.name for t in tables if t.kwargs.get("sqlite_autoincrement")}


def test_the_tables_compile_for_postgres():
    statements = []

    def note(statement, *_):
        statements.append(str(statement.compile(dialect=engine.dialect)))

    engine = create_mock_engine("postgresql://", note)
    Table.metadata.create_all(engine, checkfirst=False)
    ddl = "\n".join(statements)
    assert ddl.count("CREATE TABLE") == len(Table.metadata.tables)
    assert "WITH TIME ZONE" in ddl and "WITHOUT TIME ZONE" not in ddl


def test_only_its_owner_can_read_a_new_store(tmp_path):
    with closing(Database(tmp_path / "a" / "data?#%20")) as db:
        files = [db.folder, *db.folder.glob(f"{FILE_NAME}*")]
        assert len(files) > 1 and not any(file.stat().st_mode & 0o077 for file in files)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE recipes (name)",
        "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('0001')",
        "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('ae10')",
    ],
)
def test_another_programs_database_is_refused_and_left_as_it_was(tmp_path, script):
    execute(tmp_path / FILE_NAME, script)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(StoreError, match="not Denizen's database"):
        Database(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"Dear diary, " * 500,
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + b"\xff" * (len(data) - 100),
    ],
    ids=["text", "cut short", "overwritten"],
)
def test_a_damaged_file_points_to_restore_and_is_left_as_it_was(path, spoil):
    spoiled = spoil(path.read_bytes())
    path.write_bytes(spoiled)
    with pytest.raises(StoreError, match=f"{FILE_NAME}: .*`denizen restore`"):
        Database(path.parent)
    assert path.read_bytes() == spoiled


async def test_damage_that_shows_only_later_is_explained_too(path):
    with closing(sqlite3.connect(path)) as connection:
        where = "SELECT (rootpage - 1) * 4096 FROM sqlite_master WHERE tbl_name = 'state'"
        offsets = [offset for (offset,) in connection.execute(where)]
    with path.open("rb+") as file:
        for offset in offsets:
            file.seek(offset)
            file.write(b"\xff" * 4096)
    with closing(Database(path.parent)) as db:
        with pytest.raises(StoreError, match="damaged"):
            await db.write(state.save, "moss", "key", 1)
        assert db.is_failing


def test_a_store_from_a_newer_release_is_refused(path):
    execute(path, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(OperatorError, match="newer Denizen; upgrade"):
        Database(path.parent)


def test_a_data_folder_that_cannot_be_one_is_explained(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "odd" / FILE_NAME).mkdir(parents=True)
    for folder in ("file", "file/data", "odd"):
        with pytest.raises(StoreError, match=r"; .*fix "):
            Database(tmp_path / folder)


async def test_a_transaction_that_fails_leaves_nothing(path):
    def halfway(session):
        state.save(session, "moss", "key", 1)
        raise LookupError

    with closing(Database(path.parent)) as db:
        with pytest.raises(LookupError):
            await db.write(halfway)
        assert await db.read(state.load, "moss", "key") is None
