"""Learning from an imported past, and moving what was learned."""

import asyncio

from tests.core.agent.learning.kit import HEARD, note, notes, on, stored

PAST = [
    {"id": f"p{n}", "platform": "slack", "user": user, "name": user.title(), "text": text}
    | HEARD
    | on(5)
    for n, (user, text) in enumerate(
        [("bob", "hello there"), ("ada", "Bob lives in Leeds"), *[("bob", "lovely weather")] * 9]
    )
]
NOTES = """SELECT note.text, note.subject, note.name, old.text FROM entry AS note
    LEFT JOIN entry AS old ON old.id = note.replaces
    WHERE note.bot = ? AND note.kind = 'passage' ORDER BY note.id"""
DIGESTS = "SELECT text FROM digest JOIN entry ON entry.id = entry_id AND entry.bot = digest.bot"


async def test_the_past_is_learned_on_request_and_moves_with_an_export(
    site, model, denizen, tmp_path
):
    def run(*words, **options):
        return asyncio.to_thread(denizen, *words, **options)

    assert "sleep: false" in (await run("import", "moss", "-", "--learn", status=2)).err
    site.write_bot(sleep=True, model={"price": {"input": 10, "output": 10}})
    asked = await run("import", "moss", "-", "--learn", stdin=PAST, status=2)
    assert "11 messages takes about 2 model calls" in asked.err and "$0.02" in asked.err
    assert model.requests == []

    model.script(notes(note("Leeds", "Bob", "Bob lives in Leeds.")), kind="learn")
    await run("import", "moss", "-", "--learn", "--yes", stdin=PAST)
    assert [request.kind for request in model.requests] == ["learn", "digest"]
    assert site.sql("SELECT count(account) FROM spend WHERE kind <> 'embedding'") == [(0,)]
    later = [PAST[1] | on(6) | {"id": "q", "text": "Bob moved to Oslo"}]
    model.script(notes(note("Oslo", "Bob", "Bob moved to Oslo.", replaces="Leeds")), kind="learn")
    assert "from 1 messages" in (await run("import", "moss", "-", "--learn", "-y", stdin=later)).err

    await run("export", "moss", tmp_path / "moss.jsonl")
    await run("import", "copy", tmp_path / "moss.jsonl")
    moved = site.sql(NOTES, "copy")
    assert moved == site.sql(NOTES, "moss")
    assert moved[-1] == ("Bob moved to Oslo.", "slack:bob", "Ada", "Bob lives in Leeds.")
    assert len(site.sql(DIGESTS)) == 2
    assert (
        site.sql("SELECT 1 FROM entry a JOIN entry b ON a.replaces = b.id AND a.bot <> b.bot") == []
    )

    since = ("--since", "2026-01-06")
    shown = await run("memory", "undo", "copy", "slack:ada", *since, status=2)
    assert shown.out.splitlines() == ["- Bob moved to Oslo.", "+ Bob lives in Leeds."]
    await run("memory", "undo", "copy", "slack:ada", *since, "--yes")
    assert stored(site).count("Bob moved to Oslo.") == 1
