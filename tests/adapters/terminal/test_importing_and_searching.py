import json
import sqlite3
import subprocess
from contextlib import closing

from denizen.adapters.terminal.importing import _BATCH
from tests.site import clean_env

LINES = [
    {"id": "m1", "user": "U1", "name": "ada", "text": "My beagle ate a sock", "time": "2026-01-05"},
    {"id": "m2", "user": "U2", "name": "bo", "text": "The train was late", "time": "2026-02-05"},
    {"id": "m3", "user": "U2", "name": "bo", "text": "\x1b[2J taxes\tare\ndue", "room": "C1"},
]


def found(done):
    return [[hit["id"] for hit in line["results"]] for line in done.lines]


def count(site, table):
    with closing(sqlite3.connect(site.data / "denizen.db")) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_imported_lines_are_found_by_meaning_with_no_model_call(denizen, site, model):
    assert denizen("import", "moss", "-", stdin=LINES).out == ""
    (result,) = denizen("search", "moss", "pet dog", "--json", "--limit", 1).lines
    (hit,) = result["results"]
    assert (result["query"], hit["id"], hit["kind"]) == ("pet dog", "m1", "message")
    assert hit["text"] == LINES[0]["text"] and isinstance(hit["score"], float)

    queries = site.folder / "queries.txt"
    queries.write_bytes('railway\r\n\r\n"pet" AND (dog*\r\n'.encode("utf-8-sig"))
    done = denizen("search", "moss", "--queries", queries, "--limit", 1)
    assert found(done) == [["m2"], ["m1"]] and done.lines[0]["query"] == "railway"
    assert found(denizen("search", "moss", "--queries", "-", stdin=b"railway"))[0][0] == "m2"

    filters = ["--person", "bo", "--until", "2026-02-05", "--json"]
    assert found(denizen("search", "moss", "pet dog", *filters)) == [["m2"]]
    _, row = denizen("search", "moss", "taxes", "--limit", 1).out.splitlines()
    assert row.split("\t")[-1] == r"\x1b[2J taxes are due"
    assert denizen("simulate", "moss").out == "" and model.requests == []


def test_an_empty_store_gives_an_empty_result(denizen):
    assert denizen("search", "moss", "pets", "--json").lines == [{"query": "pets", "results": []}]


def test_an_import_that_is_killed_resumes_and_stores_each_line_once(denizen, site):
    total = _BATCH + 100
    lines = [{"user": "U1", "text": "yes"}] * (total - 1) + [{"user": "U1", "text": "a beagle"}]
    pipes = {"stdin": subprocess.PIPE, "env": clean_env()}
    with subprocess.Popen(site.command("import", "moss", "-"), **pipes) as process:
        # More than a pipe holds, so the write returns only after the first batch is stored.
        text = "".join(f"{json.dumps(line)}\n" for line in lines[:-50]) + " " * 3_000_000
        process.stdin.write(text.encode())
        process.stdin.flush()
        process.kill()
    assert count(site, "entry") == _BATCH
    assert f"Stored 100 of {total:,}" in denizen("import", "moss", "-", stdin=lines).err
    assert count(site, "entry") == count(site, "vector") == total


def test_with_the_embedder_down_words_are_found_and_a_second_import_finishes(denizen, site, model):
    name = json.loads(site.config.read_text())["embedder"]["name"]
    site.configure(embedder={"name": name, "api_base": f"{model.url}/absent", "api_key": "x"})
    assert "not embedded" in denizen("import", "moss", "-", stdin=LINES, status=2).err
    assert found(denizen("search", "moss", "beagle", "--json"))[0][0] == "m1"
    site.configure()
    denizen("import", "moss", "-", stdin=LINES)
    assert count(site, "vector") == 3
