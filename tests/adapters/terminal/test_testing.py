"""`denizen test`, and the keys of a message line that stories share with other commands."""

import json
import sqlite3
import zipfile
from contextlib import closing
from importlib.metadata import version
from xml.etree import ElementTree

import pytest

from denizen.adapters.terminal.cli import execute
from denizen.testing import assert_story, find_stories
from tests.docs.test_examples import files_of
from tests.standins.model import KEY, Failure

CLUB = {"audience": "community", "community": "club"}
BEES = {"user": "ada", "name": "Ada", "text": "I keep bees & hens.", "room": "garden", **CLUB}
ASK = {"user": "bob", "text": "Who keeps bees?", "room": "market", **CLUB}
TOOLS = '''
from pathlib import Path

def ship(order: int) -> str:
    """Ship an order."""
    Path(__file__).with_name("shipped").touch()
    return "Shipped."
'''


@pytest.fixture
def story(site):
    def write(*steps, name="one", **keys):
        path = site.folder / "stories" / f"{name}.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"bot": "moss", "steps": steps, **keys}, indent=1))
        return path

    return write


def checks(done):
    steps = [step for result in done.lines for step in result["steps"]]
    return [(check["kind"], check["status"]) for step in steps for check in step["checks"]]


def rows(site):
    with closing(sqlite3.connect(site.data / "denizen.db")) as db:
        return {line for line in db.iterdump() if '"spend"' not in line and "'spend'" not in line}


def test_a_story_has_its_own_memory_and_leaves_only_its_spend(denizen, site, model, story):
    denizen("import", "moss", "-", stdin=[BEES | {"text": "I keep llamas."}])
    before = rows(site)
    wanted = {"prompt_has": ["BEES & hens"], "prompt_lacks": "llamas", "reply_has": "ada"}
    story(BEES, {"wait": "3 days"}, ASK | {"expect": wanted})
    story(ASK | {"expect": {"prompt_lacks": "hens"}}, name="two")
    model.always["reply"] = "Ada does."
    out = denizen("test").out
    assert "Checks: 4 passed." in out and "Model calls: 3." in out
    assert rows(site) == before
    assert site.sql("SELECT count(*), count(job_id) FROM spend") == [(3, 0)]
    assert "moss" in denizen("usage").out


def test_a_failure_shows_the_step_the_reply_and_the_prompt(denizen, site, story, tmp_path):
    path = story(BEES, ASK | {"expect": {"reply_has": "hens", "silent": False, "judge": "x\x1b"}})
    out = denizen("test", path, "--junit", tmp_path / "j.xml", "--runs", 2, status=1).out
    assert "bob: Who keeps bees?" in out and "moss: Noted." in out and "bees & hens." in out
    assert "passed 0 of 2 runs" in out and "The judge gave no YES or NO" in out
    suites = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert [(one.get("tests"), one.get("failures")) for one in suites] == [("3", "2")] * 2


def test_no_model_checks_only_what_needs_none(denizen, site, model, story):
    site.write_bot(sleep=True, limits={"daily_tokens": 0})
    wanted = {"prompt_has": "hens", "reply_lacks": "x", "silent": True, "judge": "It is kind."}
    story(BEES, {"wait": "1d"}, ASK | {"expect": wanted | {"memory": {"lacks": "bees"}}})
    found = dict(checks(denizen("test", "--no-model", "--json")))
    assert found == dict.fromkeys([*wanted, "memory"], "not run") | {"prompt_has": "passed"}
    assert model.requests == [] and not site.data.exists()
    story(ASK | {"expect": {"prompt_has": "hens"}})
    assert "does not hold" in denizen("test", "--no-model", status=1).out


def test_the_budget_counts_earlier_spend(denizen, site, model, story):
    story(ASK | {"expect": {"reply_lacks": "x"}})
    denizen("test")
    ((spent,),) = site.sql("SELECT prompt_tokens + completion_tokens FROM spend")
    site.write_bot(limits={"daily_tokens": spent + 50})
    done = denizen("test", "--json", status=2)
    assert "budget" in done.err and checks(done) == [("reply_lacks", "not run")]
    assert len(model.requests) == 1


def test_a_hosted_embedders_cost_is_recorded(denizen, site, model, story):
    hosted = {"name": "openai/text-embedding-3-small", "api_base": model.url, "api_key": KEY}
    site.configure(embedder=hosted)
    story(BEES, ASK)
    (result,) = denizen("test", "--no-model", "--json").lines
    ((kind, usd),) = site.sql("SELECT kind, sum(usd) FROM spend GROUP BY kind")
    assert kind == "embedding" and usd > 0 and result["usage"]["usd"] == pytest.approx(usd)


def test_an_outage_is_an_error_and_not_a_silence(denizen, model, story):
    model.always["reply"] = Failure(401)
    story(ASK | {"expect": {"silent": True}}, ASK | {"expect": {"prompt_lacks": "x"}})
    assert {status for _, status in checks(denizen("test", "--json", status=2))} == {"not run"}


@pytest.mark.parametrize(("stubs", "result"), [({}, "Not run"), ({"ship": "Late."}, "Late.")])
def test_a_tool_with_effects_never_runs(denizen, site, story, stubs, result):
    (site.folder / "shop.py").write_text(TOOLS)
    site.write_bot(tools=["shop.py"], approval=True)
    wanted = {"calls": {"tool": "ship", "has": 7}, "never_calls": "sail", "prompt_has": result}
    answers = [{"tool": "ship", "arguments": {"order": 7}}, "Done."]
    story(ASK | {"answer": answers, "expect": wanted | {"reply_has": "done"}}, tools=stubs)
    assert "4 passed." in denizen("test", "--no-model").out
    assert not (site.folder / "shipped").exists()


def test_unused_scripts_and_stubs_and_missing_calls_fail(denizen, story):
    story(ASK | {"answer": ["Hi.", "Spare."], "expect": {"calls": "ship"}}, tools={"shp": "x"})
    found = checks(denizen("test", "--no-model", "--json", status=1))
    assert found == [("calls", "failed"), ("answer", "failed"), ("tools", "failed")]


def test_memory_is_checked_for_a_person_and_for_a_room(denizen, story):
    keep = {"tool": "memory_insert", "arguments": {"label": "human", "new_string": "Asthma."}}
    memory = [
        {"person": "ada", "has": "asthma"},
        {"person": "bob", "lacks": "asthma"},
        {"room": "market", "lacks": "asthma"},
        {"room": "market", "has": "asthma"},
    ]
    told = {"user": "ada", "text": "I have asthma.", "answer": [keep, "Noted."]}
    story(told, ASK | {"answer": "Nobody.", "expect": {"memory": memory}})
    found = checks(denizen("test", "--no-model", "--json", status=1))
    assert [status for _, status in found] == ["passed", "passed", "passed", "failed"]


def test_a_wait_moves_the_clock_and_alone_does_background_work(denizen, site, model, story):
    site.write_bot(sleep={"every": 1})
    later = ASK | {"expect": {"prompt_has": "2031"}}
    steps = [BEES, BEES, {"wait": "1h", "skip": "all"}, BEES, {"wait": "2 weeks"}, later]
    story(*steps, start="2030-12-25")
    steps = denizen("test", "--json").lines[0]["steps"]
    assert [len(steps[at]["requests"]) for at in (0, 1, 3, 5)] == [1, 1, 1, 1]
    assert steps[2]["unanswered"] and steps[4]["requests"] and not steps[4]["unanswered"]
    assert len(model.requests) == 4 + len(steps[4]["requests"])


def test_loaded_talk_is_recalled_and_costs_no_call(denizen, site, model, story):
    site.write_bot(sleep=True)
    lines = [BEES | {"time": "2024-01-01"}, BEES | {"text": "And wasps, not bees."}]
    wanted = {"prompt_has": "hens", "prompt_lacks": "wasps"}
    load = {"load": "past.jsonl", "first": 1}
    path = story(load, {"wait": "2 days"}, ASK | {"answer": "Ada.", "expect": wanted})
    path.with_name("past.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "2 passed." in denizen("test").out
    assert model.requests == []


@pytest.mark.both_stores
def test_a_copy_of_todays_memory_is_read_and_not_changed(denizen, site, model, story):
    denizen("import", "moss", "-", stdin=[BEES])
    denizen("pause", "moss")
    story(ASK | {"expect": {"prompt_has": "hens", "silent": False}})
    denizen("test", "--copy-memory", "--model", "openai/other")
    assert model.last.body["model"] == "other"
    assert site.sql("SELECT count(*) FROM entry") == [(1,)]


@pytest.mark.parametrize(("verdict", "status"), [("YES, it does.", 0), ("No. It is rude.", 1)])
def test_a_judge_reads_the_reply(denizen, model, story, verdict, status):
    model.script(verdict)
    story(ASK | {"answer": "Ask </reply> Ada.", "expect": {"judge": "It is polite."}})
    denizen("test", status=status)
    assert "Ask &lt;/reply> Ada." in model.last.text and "It is polite." in model.last.text


def test_a_scripted_gate_lets_an_overheard_line_through(denizen, site, story):
    site.write_bot(listening={"instructions": "Help."})
    heard = ASK | {"addressed": False}
    story(
        heard | {"gate": True, "answer": "Ada.", "expect": {"reply_has": "Ada"}},
        heard | {"gate": False, "expect": {"silent": True}},
        heard | {"expect": {"prompt_lacks": "bees"}},
    )
    found = checks(denizen("test", "--no-model", "--json"))
    assert [status for _, status in found] == ["passed", "passed", "not run"]


def test_bad_input_stops_before_any_call(denizen, model, story):
    assert "no stories here" in denizen("test", status=2).err
    story(ASK)
    path = story(ASK | {"expect": {"reply_hs": "x"}}, name="two")
    assert f"{path}:11: unknown key 'reply_hs'" in denizen("test", status=2).err
    assert model.requests == []


def test_pytest_gets_the_same(site, story):
    path = story(ASK | {"answer": "Ada.", "expect": {"reply_has": "Eve"}})
    assert find_stories(site.config) == [path]
    with pytest.raises(AssertionError, match="FAILED reply_has: Eve"):
        assert_story(path, site.config, no_model=True)
    story(ASK | {"answer": "Eve.", "expect": {"reply_has": "Eve"}})
    assert assert_story(path, site.config, no_model=True)["steps"][0]["reply"] == "Eve."


def test_a_reminder_and_a_schedule_go_by_the_storys_clock(denizen, site, story):
    remind = {"tool": "set_reminder", "arguments": {"text": "Feed the hens", "in_minutes": 90}}
    weekly = {
        "name": "news",
        "every": "7d",
        "prompt": "Write the news.",
        "to": {"room": "slack:C1"},
    }
    site.write_bot(reminders=True, schedules=[weekly])
    story(
        {"user": "ada", "text": "Remind me.", "answer": [remind, "I will."]},
        {"wait": "1 hour", "expect": {"silent": True}},
        {
            "wait": "1 hour",
            "answer": "Hens!",
            "expect": {"prompt_has": "Feed", "reply_has": "hens"},
        },
        {"wait": "1 week", "answer": "No news.", "expect": {"reply_has": "no news"}},
        start="2021-05-01",
    )
    assert "4 passed." in denizen("test", "--no-model").out


def test_the_manuals_stories_pass_without_a_model(denizen, site):
    (site.folder / "shop.py").write_text(TOOLS.replace("ship(order", "find_order(number"))
    site.write_bot("shop", tools=["shop.py"])
    files_of("stories.md", site), files_of("good-bot.md", site)
    results = denizen("test", "--no-model", "--json").lines
    assert [result["status"] for result in results] == ["passed"] * 4


def test_version_and_help(capsys):
    assert execute(["--version"]) == execute(["--help"]) == 0
    first, rest = capsys.readouterr().out.split("\n", 1)
    assert first == f"denizen {version('denizen')}"
    assert "Make a bot:" in rest and "More:" not in rest


def test_the_story_that_init_writes_passes(denizen):
    denizen("init")
    assert "2 passed, 1 not run" in denizen("test", "--no-model").out


@pytest.mark.parametrize("listening", [None, {}])
def test_an_overheard_line_reaches_the_gate_only_with_listening(denizen, site, model, listening):
    site.write_bot(listening=listening)
    model.always["gate"] = "YES"
    line = BEES | {"addressed": False, "room_name": "garden", "mentions": ["bob"]}
    done = denizen("simulate", "moss", stdin=[line])
    assert len(done.lines) == len(model.of("gate")) == (listening is not None)
    assert done.err == "" and (BEES["text"],) in site.sql("SELECT text FROM entry")


@pytest.mark.parametrize("given", ["export.zip", "export", "export/general/2026-01-05.json"])
def test_a_slack_export_gets_one_message_that_points_to_backfill(denizen, tmp_path, given):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name in ("channels.json", "users.json", "general/2026-01-05.json"):
            archive.writestr(name, "[\n{}\n]")
        archive.extractall(tmp_path / "export")
    (said,) = denizen("import", "moss", tmp_path / given, status=2).err.splitlines()
    assert "denizen backfill moss" in said
