import asyncio
import json
import os
import subprocess

from tests.site import clean_env
from tests.standins.model import Failure, call

CONTRACT_LINE = {
    "id": "m1",
    "platform": "slack",
    "user": "U1",
    "name": "ada",
    "community": "T1",
    "room": "C1",
    "thread": None,
    "audience": "community",
    "time": "2026-01-05T10:00:00Z",
    "text": "hello",
}


def line(number, **fields):
    return {"id": f"m{number}", "user": f"U{number}", "text": f"hello {number}"} | fields


def answered(done):
    return [reply["reply_to"] for reply in done.lines]


def test_a_message_line_gets_a_reply_line_and_a_trace(denizen, model):
    model.script(call("memory_insert", label="human", new_string="Is Ada."), "Hello,\nAda.\u2028!")
    done = denizen("simulate", "moss", stdin=[CONTRACT_LINE])
    assert done.lines == [{"reply_to": "m1", "room": "C1", "text": "Hello,\nAda.\u2028!"}]
    assert done.err == ""
    (requests,) = denizen("trace", "moss", "m1", "--json").lines
    traced = [[m.get("content") for m in request["messages"]] for request in requests]
    assert traced == [[m.get("content") for m in request.messages] for request in model.requests]
    shown = denizen("trace", "moss", "m1").out
    assert "=== request 2" in shown and shown.count("I am Moss.") == 1


def test_a_repeated_id_is_answered_once_even_in_a_later_run(denizen, site, model):
    file = site.folder / "lines.jsonl"
    lines = [line(1), line(1), line(1, platform="slack"), line(2)]
    file.write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    assert answered(denizen("simulate", "moss", file)) == ["m1", "m1", "m2"]
    assert denizen("simulate", "moss", file).out == ""
    assert len(model.requests) == 3


def test_silence_prints_nothing_and_has_a_trace(denizen, model):
    model.script("NO_REPLY", "Here.")
    assert answered(denizen("simulate", "moss", stdin=[line(1), line(2)])) == ["m2"]
    assert len(denizen("trace", "moss", "m1", "--json").lines[0]) == 1


def test_a_bad_line_is_skipped_and_the_status_says_so(denizen):
    done = denizen("simulate", "moss", stdin=[line(1), {"user": "U2"}, line(3)], status=2)
    assert answered(done) == ["m1", "m3"]
    assert "stdin:2: text: is required" in done.err


def test_concurrency_runs_conversations_side_by_side_and_each_in_order(denizen, model):
    in_hand, most, three = set(), [], asyncio.Event()

    async def answer(request):
        in_hand.add(request.said)
        most.append(len(in_hand))
        if len(in_hand) == 3:
            three.set()
        await three.wait()
        in_hand.remove(request.said)
        return "Noted."

    model.always["reply"] = answer
    lines = [line(number, user=f"U{number % 4}") for number in range(12)]
    replies = answered(denizen("simulate", "moss", "--concurrency", 3, stdin=lines))
    assert max(most) == 3
    assert sorted(replies) == sorted(each["id"] for each in lines)
    assert [key for key in replies if int(key[1:]) % 4 == 1] == ["m1", "m5", "m9"]


def test_limits_for_people_do_not_apply_and_background_work_is_waited_for(denizen, site, model):
    site.write_bot(limits={"turns_per_hour": 1}, sleep={"every": 50})
    lines = [line(number, user="U1") for number in range(3)]
    assert len(denizen("simulate", "moss", stdin=lines).lines) == 3
    assert "hello 2" in model.of("learn")[-1].text


def test_a_short_outage_is_waited_out(denizen, site, model):
    site.configure(model={"retries": 0})
    model.script(Failure(503))
    assert answered(denizen("simulate", "moss", stdin=[line(1), line(2)])) == ["m1", "m2"]


def test_a_long_outage_keeps_every_message_for_the_next_run(denizen, site, model):
    site.configure(model={"retries": 0})
    model.always["reply"] = Failure(503)
    done = denizen("simulate", "moss", stdin=[line(1), line(2), line(3)], status=2)
    (error,) = done.err.splitlines()
    assert model.url in error and "Unanswered and kept: 3" in error and done.out == ""
    model.always["reply"] = "Back."
    assert sorted(answered(denizen("simulate", "moss"))) == ["m1", "m2", "m3"]


def test_a_wrong_key_is_one_line_that_does_not_show_it(denizen, site):
    site.configure(model={"api_key": "sk-the-wrong-key"})
    done = denizen("simulate", "moss", stdin=[line(1), line(2)], status=2)
    (error,) = done.err.splitlines()
    assert "has no valid key" in error and "sk-the-wrong-key" not in error
    assert site.files_holding("sk-the-wrong-key") == []
    site.configure()
    assert sorted(answered(denizen("simulate", "moss"))) == ["m1", "m2"]


def test_a_message_that_the_model_refuses_is_parked_and_the_rest_are_answered(denizen, model):
    model.script(Failure(400, "content policy"))
    done = denizen("simulate", "moss", stdin=[line(1), line(2, user="U1")], status=2)
    assert sorted(answered(done)) == ["m1", "m2"] and "denizen queue" in done.err
    assert "I could not answer that." in done.out


def test_a_live_pipe_gets_each_reply_at_once_and_outlasts_an_outage(denizen, site, model):
    """When the reader goes, the reply that it missed is kept for the next run."""
    site.configure(model={"retries": 0})
    model.script(Failure(401), "Back.")
    reading, writing = os.pipe()
    pipes = {"stdin": subprocess.PIPE, "stdout": writing, "stderr": subprocess.PIPE}
    with subprocess.Popen(site.command("simulate", "moss"), env=clean_env(), **pipes) as process:
        os.close(writing)
        with os.fdopen(reading) as replies:
            for number in (1, 2):
                process.stdin.write(f"{json.dumps(line(number))}\n".encode())
                process.stdin.flush()
                assert json.loads(replies.readline())["reply_to"] == f"m{number}"
        _, errors = process.communicate(json.dumps(line(3)).encode())
    assert (process.returncode, errors) == (141, b"")
    assert answered(denizen("simulate", "moss")) == ["m3"]
