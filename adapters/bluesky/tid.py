"""Record keys in atproto's TID format: 53 bits of microseconds, then 10 more, in base 32."""

from datetime import UTC, datetime, timedelta

_DIGITS = "234567abcdefghijklmnopqrstuvwxyz"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def make_tid(created: datetime, key: str) -> str:
    """Make a TID in the second before `created`, at a place that the hex `key` picks.

    Parts of one reply can share a time, and the 10 spare bits alone would let them collide.
    """
    second = int(created.timestamp()) - 1
    number = (second * 1_000_000 << 10) + int(key, 16) % (1_000_000 << 10)
    return "".join(_DIGITS[number >> shift & 31] for shift in range(60, -1, -5))


def tid_time(rkey: str) -> datetime | None:
    if len(rkey) != 13 or rkey[0] not in _DIGITS[:8] or not set(rkey) <= set(_DIGITS):
        return None
    number = sum(_DIGITS.index(digit) << 5 * place for place, digit in enumerate(reversed(rkey)))
    return _EPOCH + timedelta(microseconds=number >> 10)
