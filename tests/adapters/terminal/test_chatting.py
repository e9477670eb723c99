import asyncio
import os
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.site import clean_env
from tests.standins.model import Failure, call
from tests.support import eventually

BEES = call("memory_insert", label="human", new_string="Keeps bees.")


def test_a_chat_shows_memory_edits_and_remembers_who_it_met(denizen, model):
    model.script(BEES, "Lovely \x1b[2J[red]bees[/red]!", "NO_REPLY")
    done = denizen("chat", "moss", "--as", "ada", stdin=b"I keep bees\n\nbye\n/quit\nunheard\n")
    assert done.out.splitlines() == [
        "  · memory_insert (label: human, new_string: Keeps bees.)",
        r"moss: Lovely \x1b[2J[red]bees[/red]!",
    ]
    assert "Using openai/stand-in" in done.err and "(moss says nothing)" in done.err
    for person, known in [("ada", True), ("bo", False)]:
        denizen("chat", "moss", "--as", person, stdin=b"hello\n")
        assert ("Keeps bees." in model.last.text) == known


def test_a_message_typed_with_a_wrong_key_is_answered_in_the_next_chat(denizen, site):
    site.configure(model={"api_key": "sk-the-wrong-key"})
    assert "Your message is kept" in denizen("chat", "moss", stdin=b"hello\n", status=2).err
    site.configure()
    assert denizen("chat", "moss").out == "moss: Noted.\n"


def test_one_refused_message_is_reported_once(denizen, model):
    model.script(Failure(400, "content policy"))
    done = denizen("chat", "moss", stdin=b"one\ntwo\n")
    assert done.err.count("content policy") == 1
    assert done.out == "moss: I could not answer that.\nmoss: Noted.\n"


def test_a_pause_is_not_called_silence(denizen):
    denizen("pause", "moss")
    done = denizen("chat", "moss", stdin=b"hello\n")
    assert "moss is paused" in done.err and done.out == ""
    denizen("resume", "moss")
    assert denizen("chat", "moss").out == "moss: Noted.\n"


async def test_a_terminal_shows_edits_at_once_recalls_lines_and_survives_ctrl_c(site, model):
    termios = pytest.importorskip("termios")
    pytest.importorskip("readline")
    keyboard, terminal = os.openpty()
    os.set_blocking(keyboard, False)
    modes, screen = termios.tcgetattr(terminal), bytearray()

    def shows(text, times=1):
        with suppress(BlockingIOError):
            screen.extend(os.read(keyboard, 65536))
        return screen.count(text.encode()) >= times

    async def once_the_edit_is_shown(_):
        while b"Keeps bees." not in screen:
            await asyncio.sleep(0.05)
        return "Lovely!"

    model.script(BEES, once_the_edit_is_shown, "Again!")
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    # A test run in the background ignores SIGINT, and its children would too.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(site.command("chat", "moss"), env=clean_env(TERM="xterm"), **streams)
    signal.signal(signal.SIGINT, before)
    try:
        for turn, keys in enumerate([b"I keep bees\r", b"\x1b[A too\r"], start=1):
            await eventually(lambda turn=turn: shows("you: ", turn), timeout=300)
            os.write(keyboard, keys)
        await eventually(lambda: shows("you: ", 3))
        process.send_signal(signal.SIGINT)
        await eventually(lambda: shows("") and process.poll() is not None)
        assert process.returncode == 130 and b"Traceback" not in screen
        assert b"Lovely!" in screen and model.last.said == "I keep bees too"
        assert model.last.body["stream"]
        assert termios.tcgetattr(terminal) == modes
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)


def test_why_and_trace_need_no_id_after_a_chat(denizen, model):
    assert "talk to it first" in denizen("why", "moss", status=2).err
    model.script("First answer.", "Second answer.")
    denizen("chat", "moss", stdin=b"one\ntwo\n")
    assert denizen("why", "moss").out == denizen("why", "moss", "turn:2").out
    assert "Second answer." in denizen("trace", "moss").out
