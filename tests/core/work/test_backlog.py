import random
from collections import Counter

import pytest

from denizen.core.store.queue import Head
from denizen.core.store.tables import now
from denizen.core.work.backlog import Backlog


def head(number, room, kind="reply"):
    return Head(number, "moss", kind, "slack", f"lane {number}", room, now(), 0, False)


def test_a_lane_waits_once_and_in_its_own_pool():
    backlog = Backlog()
    backlog.add([head(1, "a"), head(1, "a"), head(2, "a", "post"), head(3, "", "sleep")])
    assert backlog.pools == ["reply", "quick", "background"]
    assert backlog.take("reply", Counter()).id == 1
    assert backlog.pools == ["quick", "background"] and backlog.lanes == {"lane 2", "lane 3"}


def test_a_room_keeps_its_place_when_the_queue_is_read_again():
    backlog = Backlog()
    backlog.add([head(1, "flood"), head(2, "flood")])
    backlog.take("reply", Counter())
    backlog.clear({"flood"})
    backlog.add([head(2, "flood"), head(3, "quiet")])
    assert backlog.take("reply", Counter()).room == "quiet"


@pytest.mark.parametrize("seed", range(5))
def test_the_least_busy_room_goes_first_and_then_the_one_served_longest_ago(seed):
    rng, backlog = random.Random(seed), Backlog()
    waiting, running, served = [], [], {}
    for step in range(1, 400):
        if rng.random() < 0.6:
            waiting.append(head(step, rng.choice("aaaabbcde")))
            backlog.add(waiting[-1:])
        elif waiting:
            busy = Counter(one.room for one in running)
            best = min(waiting, key=lambda one: (busy[one.room], served.get(one.room, 0), one.id))
            assert backlog.take("reply", busy) == best
            waiting.remove(best)
            running, served[best.room] = [*running[-rng.randrange(1, 6) :], best], step
