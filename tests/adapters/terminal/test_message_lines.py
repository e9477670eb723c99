import json
from datetime import UTC, datetime

import pytest

from denizen.adapters.terminal.message_lines import MessageLines
from denizen.core.base.errors import OperatorError

GOOD = '{"id": "m1", "user": "U1", "text": "café ☕"}'


@pytest.fixture
def read(tmp_path):
    def lines(content, **options):
        path = tmp_path / "lines.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return MessageLines(path, **options)

    return lines


def test_a_line_needs_only_a_user_and_text_and_is_private(read):
    (message,) = read('{"user": "U1", "text": "hi", "room": "", "thread": null, "name": NaN}')
    assert (message.audience, message.room, message.name) == ("private", None, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_from_any_editor_read_alike(read, encoding, newline):
    lines = read(newline.join(["", GOOD, "  ", GOOD]).encode(encoding))
    assert [message.text for message in lines] == ["café ☕"] * 2
    assert lines.bad == 0


def test_a_platform_is_the_same_however_it_is_typed(read):
    (message,) = read('{"platform": " Slack ", "user": "U1", "text": "hi"}')
    assert message.account == "slack:U1"


def test_numbers_keep_every_digit(read):
    (message,) = read('{"id": 1767607200.000100, "user": 80351110224678912, "text": 1.50}')
    assert message.id == "1767607200.000100"
    assert (message.user, message.text) == ("80351110224678912", "1.50")


@pytest.mark.parametrize(
    "time",
    [
        *("2026-01-05T10:00:00Z", "2026-01-05 10:00", "2026-01-05T11:00:00+01:00"),
        *(1767607200, 1767607200000, "1767607200.0"),
    ],
)
def test_times_are_read_as_utc(read, time):
    (message,) = read(json.dumps({"user": "U1", "text": "hi", "time": time}))
    assert message.time == datetime(2026, 1, 5, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b"hello", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (b'{"platform": "a:b", "user": "U1", "text": "hi"}', "platform: a colon"),
        (b'{"user": "U1"}', "text: is required"),
        (b'{"user": "", "text": "hi"}', "user: is required"),
        (b'{"user": "U1", "text": ["hi"]}', "text: should be a valid string"),
        (b'{"user": "U1", "text": "hi", "audience": "secret"}', "'public', 'community'"),
        (b'{"user": "U1", "text": "hi", "audiance": "public"}', "did you mean 'audience'?"),
        (b'{"user": "U1", "text": "hi", "time": "01/02/2026"}', "like 2026-01-05T10:00:00Z"),
        (b'{"user": "U1", "text": "hi", "time": 20260105}', "reads as 1970-08-23"),
        (b'{"user": "U1", "text": "hi", "time": 20260105100000}', "reads as 2612"),
        (b'{"user": "U1", "text": "hi"} {"user": "U2", "text": "hi"}', "one on each line"),
        (b'{"user": "U1", "text": "hi", "room": "%b"}' % (b"r" * 501), "room: is over 500"),
        (b'{"user": "(nobody)", "text": "hi"}', "reserved"),
        (b'{"user": "U1", "text": "hi", "author": "event"}', "author: should be"),
        (json.dumps(dict.fromkeys(range(201))).encode(), "over 200 unknown keys"),
        (b'{"user": "U1", "text": "caf\xe9"}', "not UTF-8"),
        (b"x" * 9_000_000, "over 4,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_costs_no_other(read, capsys, line, said):
    lines = read(b"\n".join([GOOD.encode(), line, GOOD.encode()]))
    assert len(list(lines)) == 2
    (error,) = capsys.readouterr().err.splitlines()
    assert "lines.jsonl:2: " in error and said in error
    with pytest.raises(OperatorError, match="1 bad line was skipped"):
        lines.raise_if_any_bad()


def test_a_field_of_an_export_is_let_by_with_one_warning(read, capsys):
    assert len(list(read('{"user": "U1", "text": "hi", "timestamp": 5}\n' * 3))) == 3
    (warning,) = capsys.readouterr().err.splitlines()
    assert "'timestamp' is unknown, and ignored" in warning


def test_lines_without_ids_get_the_same_ones_each_time_and_repeats_stay_apart(read):
    content = '{"user": "U1", "text": "yes"}\n' * 2
    first, again = ([m.id for m in read(content, ids_from_content=True)] for _ in range(2))
    assert first == again and len(set(first)) == 2


def test_each_line_has_a_route_of_its_own(read):
    messages = list(read(GOOD + '\n{"id": 2, "user": "U1", "text": "", "room": "C1"}'))
    assert [m.route for m in messages] == [{"id": "m1", "room": None}, {"id": "2", "room": "C1"}]
