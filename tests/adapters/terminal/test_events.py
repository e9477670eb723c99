import json
import re
import shutil
from pathlib import Path

from tests.core.abilities.events.kit import NOTE, asked_of, by_bot, once
from tests.standins.model import call

EXAMPLES = Path(__file__).parents[3] / "bots/examples"
TAKES = [{"event": "note", "json_schema": NOTE}]


def test_check_draws_who_feeds_whom_and_warns_of_an_event_that_nobody_takes(site, denizen):
    (site.folder / ".env").write_text("SLACK_BOT_TOKEN=xoxb-1\nSLACK_APP_TOKEN=xapp-1\n")
    shutil.copytree(EXAMPLES / "brief", site.folder / "bots", dirs_exist_ok=True)
    site.write_bot(returns=[{"event": "notes"}], accepts=["deploy"], team=["editor"])
    done = denizen("check")
    for line in [
        "(slack) --message--> scribe",
        "scribe --note--> editor, kept for morning",
        "07:30) --morning--> editor",
        "editor --brief--> scribe, which posts to its source",
        "(webhook, emit) --deploy--> moss",
        "moss --notes--> nobody",
        "moss <--asks--> editor",
    ]:
        assert line in done.out
    assert "no bot accepts 'notes', so it is dropped; did you mean 'note'?" in done.err


def test_check_refuses_a_missing_teammate_and_a_platform_that_the_bot_is_not_on(site, denizen):
    site.write_bot(team=["mos"], accepts=[{"event": "note", "to": {"room": "slack:C1"}}])
    errors = denizen("check", status=2).err
    assert "team.0: no bot is named 'mos'; did you mean 'moss'?" in errors
    assert "accepts.0.to: moss is not on slack" in errors


def test_emit_stores_an_event_once_and_explains_bad_ones(site, denizen):
    site.write_bot(accepts=TAKES)
    words = ["emit", "note", "-", "--key", "k", "--person", "slack:ada"]
    assert "Waiting for moss" in denizen(*words, stdin=[{"text": "hi"}]).err
    assert "came before" in denizen(*words, stdin=[{"text": "hi"}]).err
    for bad, problem in [
        (["memo"], "no bot accepts 'memo'"),
        (["note", "{"], "not JSON"),
        (["note"], "'text' is a required property"),
        (["note", '{"text": ""}', "--person", "ada"], "PLATFORM:ID"),
    ]:
        assert problem in denizen("emit", *bad, status=2).err
    assert site.sql("SELECT text, scope FROM entry") == [('{"text": "hi"}', "private:slack:ada")]


def test_simulate_finishes_the_bots_that_it_feeds_and_leaves_real_work_alone(site, model, denizen):
    site.write_bot(returns=TAKES)
    site.write_bot("fern", accepts=TAKES, returns=[{"event": "memo"}])
    site.write_bot("ivy", accepts=[{"event": "memo", "to": {"room": "slack:C1"}}])
    model.always["reply"] = by_bot(
        moss=once(call("emit_note", text="played")), fern=once(call("emit_memo", a=1)), ivy="Memo!"
    )
    denizen("emit", "note", '{"text": "real"}')
    line = {"id": "m1", "user": "ada", "text": "hi", "audience": "public", "room": "square"}
    lines = denizen("simulate", "moss", stdin=[line]).lines
    assert [(x["room"], x["text"]) for x in lines] == [("square", "Done."), ("slack:C1", "Memo!")]
    assert {request.said for request in asked_of(model, "fern")} == {'{"text": "played"}'}
    assert site.sql("SELECT bot, via FROM job WHERE state != 'done'") == [("fern", "events")]


def test_the_example_team_shares_a_block(site, model, denizen):
    folder = shutil.copytree(EXAMPLES / "team", site.folder / "team")
    config = folder / "denizen.yaml"
    with config.open("a") as file:  # the stand-in's keys, as YAML that continues the example
        file.writelines(
            f"{k}: {json.dumps(v)}\n" for k, v in json.loads(site.config.read_text()).items()
        )

    def supervise(request):
        workers = ["researcher", "writer"][len(request.results) :]
        if workers:
            return call("message_bot", bot=workers[0], message="A line on otters.")
        return re.search(r">(.*)<", request.results[-1])[1]

    model.always["reply"] = by_bot(
        supervisor=supervise,
        researcher=once(call("memory_insert", label="board", new_string="Otters hold hands.")),
        writer=lambda request: f"Draft: {re.findall('Otters hold [a-z]+', request.text)}",
    )
    assert "supervisor <--asks--> writer" in denizen("check", config=config).out
    said = [{"user": "ada", "text": "Write on otters."}, {"user": "bo", "text": "Me too."}]
    first = denizen("simulate", "supervisor", stdin=said[:1], config=config).lines
    assert [line["text"] for line in first] == ["Draft: ['Otters hold hands']"]
    model.always["reply"] = "Hello."
    denizen("simulate", "supervisor", stdin=said, config=config)
    assert ["Otters hold" in r.text for r in asked_of(model, "supervisor")[-2:]] == [True, False]
