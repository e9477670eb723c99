import json
import logging

import pytest
from pydantic import SecretStr

from denizen.config.settings import LogSettings
from denizen.core.base import logs, secrets
from tests.operating import live, logging_kept, owners_dm, queued
from tests.standins.model import KEY, Failure

log = logging.getLogger("denizen.test")
FORGED = "hi\n2026-01-01T00:00:00+00:00 error forged\r\x1b[2J\x85\u2028\u202e"


@pytest.fixture
def lines(capsys):
    """Call it with the settings; what it returns reads the lines since."""

    def configure(**settings):
        logs.configure(LogSettings(**settings), timed=True)
        return lambda: capsys.readouterr().err.splitlines()

    with logging_kept():
        yield configure


def log_an_error_that_says(text):
    try:
        raise ValueError(text)
    except ValueError:
        log.exception("failed: %s", text)


def test_nobodys_text_starts_a_line_or_steers_the_terminal(lines):
    read = lines()
    log_an_error_that_says(FORGED)
    first, *trace = read()
    assert " error failed: hi\\n2026" in first
    assert trace and all(line.startswith("  | ") for line in trace)
    assert "".join([first, *trace]).isprintable()


def test_json_is_one_object_a_line_whatever_it_holds(lines):
    read = lines(format="json")
    log_an_error_that_says(FORGED + "\udcff")
    (record,) = map(json.loads, read())
    assert record["message"] == f"failed: {FORGED}\udcff" and "ValueError" in record["trace"]


@pytest.mark.parametrize("format", ["text", "json"])
def test_secrets_are_blotted_out_however_they_are_quoted(lines, format):
    read = lines(format=format)
    secret = 'zebra/pass\\wörd"zebra'
    secrets.register([SecretStr(secret)])
    secrets.register_env({"SOME_API_KEY": "zebra-from-the-env", "HOME": "/home/plain"})
    for text in (
        *(secret, repr(secret), json.dumps(secret), "?key=zebra%2Fpass%5Cw%C3%B6rd%22zebra"),
        *("zebra-from-the-env", "https://me:zebra@models.example/v1"),
        *("Authorization: Bearer zebra0123456789abcdef", "session eyJhbGc.eyJzdWI.zebra"),
    ):
        log_an_error_that_says(f"{text} in /home/plain")
    written = "\n".join(read())
    assert "zebra" not in written and "[secret] in /home/plain" in written


def test_a_placeholder_key_does_not_blot_out_ordinary_words():
    secrets.register([SecretStr("ollama"), SecretStr("none"), SecretStr("")])
    assert secrets.redact("none of ollama_chat/x") == "none of ollama_chat/x"


def test_the_level_is_kept_and_a_malformed_call_fails_nothing(lines):
    read = lines(level="warning")
    log.info("quiet")
    logging.getLogger("httpx").warning("a library's chatter")
    log.warning("%d", "not a number")
    log.warning("loud")
    assert [line.split(" ", 1)[1] for line in read()] == ["warning loud"]


async def test_a_turn_is_logged_without_anyones_words_and_a_key_gets_out_nowhere(
    site, model, lines
):
    read = lines(format="json", level="debug")
    model.script(f"The quokka says {KEY}", Failure(400, f"bad request from {KEY}"))
    async with live(site) as moss:
        alerts = await owners_dm(moss)
        assert await moss.say("my quokka") == "The quokka says [secret]"
        await moss.say("my quokka", "bo")
        written = read()
        for text in (alerts()[0], str(await queued(site)), "".join(written)):
            assert "bad request from" in text and KEY not in text
    assert "quokka" not in "".join(written) and site.files_holding(f"from {KEY}") == []
    timed = [record for record in map(json.loads, written) if "seconds" in record]
    assert {("moss", "reply"), ("moss", "post")} <= {(r["bot"], r["kind"]) for r in timed}
