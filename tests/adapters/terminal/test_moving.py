"""`denizen migrate`, and backups of Postgres."""

import json
import shutil
from contextlib import closing

import pytest
from sqlalchemy import select

from denizen.core.store.tables import Table
from tests.site import PUBLIC, Site
from tests.standins.model import call

pytestmark = pytest.mark.on_servers


async def every_row(site):
    def read(session):
        tables = Table.metadata.sorted_tables
        return {t.name: session.exec(select(t).order_by(*t.primary_key)).all() for t in tables}

    with closing(site.runtime()) as runtime:
        rows = await runtime.db.read(read)
    return rows | {"state": [row for row in rows["state"] if row.key != "copied-from"]}


@pytest.fixture
async def embedded(tmp_path, model):
    """A bot with a secret, a passage, traces, and a message that it has yet to answer."""
    site = Site(tmp_path / "embedded", model)
    async with site.open() as moss:
        model.script(
            call("memory_insert", label="human", new_string="Has a quokka.")
            + call("archival_memory_insert", content="The quokka is called Pip.", tags=["pets"])
        )
        await moss.say("I adopted a quokka", id="first")
        await moss.say("Trains were late", "bo", **PUBLIC)
        await moss.runtime.update_index()
        site.run("pause", "moss")
        await moss.send("What is my pet?")
    return site


def move_to(site, store):
    site.servers = store
    site.configure()


async def test_a_bot_moves_whole_and_goes_on(embedded, store, model):
    before, trace = (
        await every_row(embedded),
        embedded.run("trace", "moss", "first", "--json").stdout,
    )
    move_to(embedded, store)
    for command in (["worker"], ["chat", "moss"]):
        assert "run `denizen migrate`" in embedded.run(*command, status=2).stderr
    said = embedded.run("migrate").stderr
    assert "Copying to Postgres" in said and "embedded/data-before-migrate-1.db" in said
    assert await every_row(embedded) == before and not (embedded.data / "denizen.db").exists()
    assert embedded.run("trace", "moss", "first", "--json").stdout == trace
    embedded.run("resume", "moss")
    async with embedded.open() as moss:
        await moss.settle()
        assert len(moss.posts) == 1 and "Has a quokka." in model.last.text
        await moss.say("Any news of quokkas?", "bo", **PUBLIC)
        assert "Pip" not in model.last.text
        await moss.bot.index.copy_to_chroma("moss")
        vector = await moss.bot.index.vector_of("marsupial")
        assert (
            len(moss.bot.index.chroma.nearest("moss", vector, 50)[0]) >= len(before["vector"]) > 0
        )


async def test_a_move_that_was_cut_short_is_finished_and_a_second_bot_is_refused(
    embedded, store, tmp_path, model
):
    original = shutil.copy(embedded.data / "denizen.db", tmp_path)
    move_to(embedded, store | {"chroma_url": "http://127.0.0.1:1"})
    assert "check chroma_url, and run this again" in embedded.run("migrate", status=2).stderr
    move_to(embedded, store)
    shutil.copy(original, embedded.data)  # as if it had stopped just after the rows went in
    assert "Copied" not in embedded.run("migrate").stderr
    other = Site(tmp_path / "other", model)
    other.run("simulate", "moss", stdin=[{"user": "cy", "text": "hello"}])
    move_to(other, store)
    assert "it is in use; name an empty database" in other.run("migrate", status=2).stderr
    assert (other.data / "denizen.db").exists() and not other.files_holding("slack:cy")[1:]


async def test_a_backup_of_postgres_restores_to_either_kind_of_store(
    embedded, store, servers, tmp_path, model
):
    move_to(embedded, store)
    embedded.run("migrate")
    embedded.run("backup", file := tmp_path / "backup.db")
    with servers.store() as second:
        for name, keys in {"sqlite": {}, "postgres": second}.items():
            site = Site(tmp_path / name, model, **keys)
            assert "parked (1 so far" in site.run("restore", file).stderr
            found = site.run("search", "moss", "Pip", "--json", "--limit", 1).stdout
            assert json.loads(found)["results"][0]["text"] == "The quokka is called Pip."
    assert "it is in use" in embedded.run("restore", file, "--yes", status=2).stderr


@pytest.mark.embedded
def test_commands_for_servers_say_what_to_set(site):
    assert "set database_url" in site.run("worker", status=2).stderr
    assert "set database_url and chroma_url" in site.run("migrate", status=2).stderr
    site.configure(database_url="mysql://me:hunter2@127.0.0.1/db")
    said = site.run("check", status=2).stderr
    assert "only Postgres" in said and "hunter2" not in said
