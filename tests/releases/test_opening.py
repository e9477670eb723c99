"""What each release stored opens whole in this one. Never change a release's folder."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from denizen.core.store import migrations, queue
from tests.core.memory.probes import view
from tests.site import CHANNEL, PUBLIC

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/data"))
_WORDS = "INSERT INTO entry_words VALUES (%s, stems(%s) || %s::text[])"


def tables_of(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
        names = (
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'entry_words%'"
        )
        listed = {name for (name,) in db.execute(names)} - {"sqlite_sequence", "alembic_version"}
        return {name: db.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for name in listed}


def as_that_release_left_postgres(path, url):
    """Its own migrations make the tables, and none of today's code fills them."""
    old = sa.create_engine(f"sqlite:///{path}")
    new = sa.create_engine(
        url.replace("://", "+psycopg://", 1), connect_args={"options": "-c timezone=UTC"}
    )
    with old.connect() as reading, new.begin() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, reading.scalar(sa.text("SELECT * FROM alembic_version")))
        writing.exec_driver_sql("DELETE FROM state")
        (there := sa.MetaData()).reflect(writing, only=list(tables_of(path)))
        for table in there.sorted_tables:
            rows = reading.execute(
                sa.Table(table.name, sa.MetaData(), autoload_with=reading).select()
            )
            if rows := [row._asdict() for row in rows]:
                writing.execute(table.insert(), rows)
            if rows and "id" in table.c:
                writing.scalar(
                    sa.func.setval(f"{table.name}_id_seq", max(row["id"] for row in rows))
                )
        for key, words, owners in reading.exec_driver_sql("SELECT rowid, * FROM entry_words"):
            writing.exec_driver_sql(_WORDS, (key, words.split(), owners.split()))
    old.dispose()
    new.dispose()


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def upgraded(site, release, request, tmp_path):
    return install(site, release, request, tmp_path)


def install(site, release, request, tmp_path):
    shutil.copy(release / "moss.yaml", site.folder / "bots")
    if site.servers:
        site.servers = site.servers | {
            "database_url": request.getfixturevalue("servers").empty_database()
        }
        copy = shutil.copy(release / "data" / "denizen.db", tmp_path)
        as_that_release_left_postgres(copy, site.servers["database_url"])
    else:
        shutil.copytree(release / "data", site.data)
    site.configure(trace_days=36_500)
    return site


async def assert_it_remembers(moss, model):
    assert (await view(moss, model))["human"] == ["Has a greyhound."]
    assert "a fine spring" in model.last.text
    in_public = await view(moss, model, **PUBLIC)
    assert (in_public["human"], in_public["lore"]) == ([], ["The gnome is Gerald."])
    assert (await view(moss, model, "bo", **CHANNEL))["human"] == ["Plays the tuba."]
    await moss.say("Tell me about my hound")
    assert "The dog is called Pickle." in model.last.text


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.both_stores
async def test_its_store_opens_whole_and_goes_on(upgraded, release, model):
    site, before = upgraded, tables_of(release / "data" / "denizen.db")
    trace = json.loads(site.run("trace", "moss", "secret", "--json").stdout)
    recorded = json.loads((release / "trace.json").read_text())
    assert [{key: one[key] for key in recorded[0]} for one in trace] == recorded
    assert {name: site.sql(f'SELECT count(*) FROM "{name}"')[0][0] for name in before} == before
    (found,) = site.lines("search", "moss", "東京", "--json", "--limit", 1)
    assert found["results"][0]["text"] == "東京で演奏した"
    site.run("resume", "moss")
    async with site.open() as moss:
        await moss.settle()
        assert [post.route["id"] for post in moss.posts] == ["waiting"]
        (parked,) = await moss.bot.db.read(queue.unfinished)
        assert (parked.state, parked.payload["text"]) == ("parked", "Is this parked?")
        assert await moss.say("A pangolin!", "cy", id="gone") is None
        await assert_it_remembers(moss, model)


async def test_its_export_is_imported(site, release, model):
    (site.folder / "bots" / "moss.yaml").unlink()
    site.run("import", "moss", release / "export.jsonl")
    async with site.open() as moss:
        await assert_it_remembers(moss, model)


@pytest.mark.both_stores
@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
async def test_what_it_learned_of_a_community_is_there(upgraded, model):
    (item,) = json.loads(upgraded.run("review", "moss", "--json").stdout)[-1:]
    assert (item["reason"], item["question"]) == (
        "disliked",
        "Ask me on the 21st how the exam went",
    )
    upgraded.run("resume", "moss")
    there = {**CHANNEL, "community": "quarry", "room": "yard", "time": "2026-01-22T12:00:00Z"}
    async with upgraded.open() as moss:
        await moss.settle()
        await moss.say("What happened in the past month? How is Eve?", "fay", **there)
    for kept in ("according to Fay): Eve is moving to Oban.", "Eve cut stones.", "<due>"):
        assert kept in model.last.text


TELLERS = {
    "Has a dog.": ("slack:ada", "Ada", "person"),
    "The gnome is Gerald.": ("slack:bo", "Bo", "operator"),
    "curious 0.7: a gnome": ("slack:bo", "Bo", "person"),
    "Plays the tuba.": ("slack:bo", "Bo", "person"),
}


@pytest.mark.both_stores
@pytest.mark.parametrize("by_export", [False, True])
async def test_the_first_releases_notes_get_their_tellers(site, request, tmp_path, by_export):
    """Here Bo is an owner, Ada's last exchange is unlearned, and her note is tied to him."""
    first = tmp_path / "0.1.0"
    shutil.copytree(RELEASES[0], first)
    with closing(sqlite3.connect(first / "data" / "denizen.db")) as db, db:
        db.execute("UPDATE conversation SET learned_through = 4 WHERE id = 1")
        db.execute("UPDATE source SET message_id = 9 WHERE id = 3")
    export = (first / "export.jsonl").read_text()
    export = export.replace('"learned_through": 6', '"learned_through": 4')
    export = export.replace('"line_id": 3, "message_id": 1,', '"line_id": 3, "message_id": 9,')
    (first / "export.jsonl").write_text(export)
    if by_export:
        (site.folder / "bots" / "moss.yaml").unlink()
        site.run("import", "moss", first / "export.jsonl")
    else:
        install(site, first, request, tmp_path)
    site.write_bot(owners=["slack:bo"])
    with closing(site.runtime()) as runtime:
        await runtime.open_bot("moss")
    lines = {
        text: tuple(rest) for text, *rest in site.sql("SELECT text, account, name, role FROM line")
    }
    assert {text: lines[text] for text in TELLERS} == TELLERS
    assert site.sql("SELECT name FROM entry WHERE kind = 'passage'") == [("Ada",)]
    assert site.sql("SELECT text FROM entry WHERE unlearned ORDER BY id") == [
        ("hello",),
        ("Noted.",),
    ]
    uncited = "SELECT text FROM source JOIN entry ON entry.id = message_id WHERE NOT cited"
    assert site.sql(uncited) == [("Meet our gnome",)]
