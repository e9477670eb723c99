"""The short form of the fault run, and proof that its counts can be other than 0."""

from benchmarks.faults import FAULTS, Mention, judge, judge_files, measure
from tests.launcher import FORKED


async def test_kills_and_faults_lose_nothing_and_double_nothing(site):
    result = await measure(site, FORKED, mentions=45, kills=4, seed=1)
    assert not any(result["errors"].values()), result
    assert result["kills with work in hand"] > 0
    assert result["posts"] > 45
    assert result["files"] > 0
    assert all(result[fault] for fault in FAULTS)


def test_each_kind_of_error_is_counted():
    mentions = [Mention(n, "slack", "main", "ada", 2, None, False) for n in range(3)]
    marks = ["n1p0", "n0p0", "n1p1", "n1p1", "n2p0", "n2p1"]
    posts = [*(("slack", "main", mark) for mark in marks), ("slack", "other", "n0p1")]
    assert judge(mentions, posts, ["Sent n0 by a", "Sent n0 by b", "Sent n1 by c"]) == {
        "lost": 1,
        "posted twice": 1,
        "out of order": 1,
        "posted in the wrong place": 1,
        "memory edits applied twice": 1,
        "memory edits lost": 1,
    }
    assert judge_files(mentions, []) == {"files lost": 1, "files posted twice": 0}
    assert judge_files(mentions, [b"1", b"1"]) == {"files lost": 0, "files posted twice": 1}
