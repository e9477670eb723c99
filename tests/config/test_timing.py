from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from denizen.config.errors import OperatorError
from denizen.config.loader import load_config
from denizen.config.timing import next_cron, time_zone


def runs(line, start, count, zone="UTC"):
    time, found = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)), []
    for _ in range(count):
        time = next_cron(line, ZoneInfo(zone), time.astimezone(UTC))
        found.append(f"{time.astimezone(ZoneInfo(zone)):%a %d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 9 * * 0", ["Sun 07 09:00", "Sun 14 09:00"]),
        ("0 9 * * 7", ["Sun 07 09:00", "Sun 14 09:00"]),
        ("0 9 * * 1", ["Mon 01 09:00", "Mon 08 09:00"]),
        ("0 9 * JUN fri-sat", ["Fri 05 09:00", "Sat 06 09:00", "Fri 12 09:00"]),
        ("0 9 3 * fri", ["Wed 03 09:00", "Fri 05 09:00", "Fri 12 09:00"]),
        ("0 9 */2 * fri", ["Fri 05 09:00", "Fri 19 09:00"]),
        ("*/40 8-12/4 * * *", ["Mon 01 08:00", "Mon 01 08:40", "Mon 01 12:00"]),
        ("@weekly", ["Sun 07 00:00"]),
    ],
)
def test_a_line_means_what_it_does_in_crontab(line, expected):
    assert runs(line, "2026-06-01T00:00", len(expected)) == expected


def test_spring_drops_no_run():
    zone, start = "America/New_York", "2026-03-07T12:00"
    assert runs("30 2 * * *", start, 2, zone) == ["Sun 08 03:00", "Mon 09 02:30"]
    assert runs("0 0 * * *", start, 3, zone) == ["Sun 08 00:00", "Mon 09 00:00", "Tue 10 00:00"]
    assert runs("0 0 * * *", "2026-09-05T12:00", 1, "America/Santiago") == ["Sun 06 01:00"]


def test_autumn_doubles_no_run_whenever_the_clock_is_read():
    zone = ZoneInfo("America/New_York")
    first = datetime(2026, 11, 1, 5, 30, tzinfo=UTC)  # 01:30, which comes again an hour later
    assert next_cron("30 1 * * *", zone, first - timedelta(seconds=1)) == first
    for minutes in range(0, 120, 10):
        after = next_cron("30 1 * * *", zone, first + timedelta(minutes=minutes))
        assert after == first + timedelta(hours=25)
    assert next_cron("30 * * * *", zone, first) == first + timedelta(hours=1)


def schedule(**keys):
    return {"schedules": [{"name": "s", "prompt": "Go.", **keys}]}


def returning(**keys):
    return {"returns": [{"event": "e", **keys}]}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        (schedule(cron="0 0 9 * * *"), "five fields"),
        (schedule(cron="0 25 * * *"), "schedules.0.cron: bad hour"),
        (schedule(cron="0 9 30 2 *"), "bad day-of-month"),
        (schedule(every="soon"), "such as 15m"),
        (schedule(every="0m"), "shortest interval"),
        (schedule(), "either cron or every"),
        (schedule(every="1h", timezone="../Mars"), "unknown time zone"),
        (schedule(every="1h", to="slack:C1"), "write `source`"),
        (schedule(every="1h", to={"rom": "slack:C1"}), "did you mean 'room'"),
        (schedule(every="1h", to="source"), "needs each_person"),
        (schedule(every="1h", collects=["note"]), "'note' is not under accepts"),
        ({"accepts": ["a", "a"]}, "'a' is named twice"),
        ({"accepts": ["a.b"]}, "one word"),
        (returning(after=["mesage"]), "did you mean 'message'"),
        (returning(json_schema={"properties": {"a": {"type": "text"}}}), "at properties.a.type"),
        (returning(json_schema={"type": "array"}), "an event is a JSON object"),
        (returning(json_schema={"$ref": "http://127.0.0.1:1/s"}), "a part of this schema"),
        (returning(json_schema={"$ref": "#/$defs/gone"}), "a part of this schema"),
        (returning(json_schema={"$ref": "#/type"}), "a part of this schema"),
        (returning(json_schema={"allOf": [{"$ref": "#"}]}), "leads back to itself"),
        (schedule(every="1h", timezone="__init__/Lisbon"), "unknown time zone"),
    ],
)
def test_a_mistake_is_named_with_its_fix(site, keys, problem):
    site.write_bot(**keys)
    with pytest.raises(OperatorError, match=r"moss\.yaml:\d+") as raised:
        load_config(site.config).bot("moss")
    assert problem in str(raised.value)


def test_a_schema_may_describe_a_tree(site):
    site.write_bot(**returning(json_schema={"properties": {"child": {"$ref": "#"}}}))
    assert load_config(site.config).bot("moss").settings.returns[0].json_schema["type"] == "object"


@pytest.mark.parametrize(
    ("name", "hours"),
    [
        *[("UTC+7", 7), ("GMT-03:30", -3.5), ("utc +0530", 5.5), ("UTC+530", 5.5)],
        *[("UTC\u22125", -5), ("GMT+10", 10), ("UTC+1000", 10), ("gmt", 0), ("UTC-0", 0)],
    ],
)
def test_an_offset_is_a_time_zone_that_reads_back(name, hours):
    zone = time_zone(name)
    assert zone.utcoffset(None).total_seconds() == hours * 3600
    assert time_zone(str(zone)) == zone


@pytest.mark.parametrize("name", ["UTC+15", "UTC+70", "UTC+5:75", "UTC+", "UTC+5.5"])
def test_an_impossible_offset_is_refused(name):
    with pytest.raises(ValueError, match="time zone"):
        time_zone(name)
