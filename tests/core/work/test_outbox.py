import pytest

from denizen.config.places import Destination
from denizen.core.admin import brakes
from denizen.core.agent.ability import Ability, Offer
from denizen.core.base.errors import Refused, TryLater
from denizen.core.base.message import Attachment
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.interface import Action, Platform
from denizen.core.store.tables import now
from denizen.core.work import outbox
from tests.rooms import Noting, live, texts

pytestmark = pytest.mark.both_stores


class Busy(Ability):
    """Has each turn like, post, and write to a destination."""

    platform = "slack"

    async def offer(self, turn):
        def stage(session, row):
            here, to = (session, self.bot, turn.job), Destination(room=f"{self.platform}:news")
            outbox.stage_action(*here, self.platform, "like", {"post": 1})
            outbox.stage_post(*here, self.platform, {"feed": True}, "A post.", row.id)
            outbox.stage_to(*here, to, "A word.", row.id)

        turn.progress.on_commit.append(stage)
        return Offer()


ALL = ["A post.", "A word.", "Noted.", '[like {"post": 1}]']


async def test_a_simulation_prints_what_is_meant_for_any_platform(moss):
    moss.bot.abilities = [busy := Busy(moss.bot)]
    busy.platform = "bluesky"
    await moss.say("hi")
    assert sorted(texts(moss)) == ALL


async def test_actions_and_posts_wait_for_approval_and_through_a_pause(site):
    async with live(site, approval=True) as moss:
        moss.bot.abilities = [Busy(moss.bot)]
        await moss.say("hi")
        await moss.bot.db.write(brakes.set_paused, "moss", True)
        for (job,) in site.sql("SELECT id FROM job WHERE state = 'held'"):
            await moss.bot.db.write(brakes.approve, job)
        await moss.settle()
        assert moss.posts == []
        await moss.bot.db.write(brakes.set_paused, "moss", False)
        await moss.settle()
    assert sorted(texts(moss)) == ALL


async def test_a_retry_keeps_its_key_and_a_destination_that_is_refused_is_parked(site):
    keys = []

    class Flaky(Noting):
        async def act(self, action):
            keys.append(action.key)
            if len(keys) == 1:
                raise TryLater("503")

        async def locate(self, to):
            raise Refused("the bot is not in that channel")

    async with live(site) as moss:
        moss.bot.abilities, moss.surface.adapter = [Busy(moss.bot)], Flaky(moss.posts.append)
        assert await moss.say("hi") == "Noted."
    assert keys == [keys[0]] * 2
    reason = "cannot post to slack:news: the bot is not in that channel"
    assert site.sql("SELECT reason FROM job WHERE state = 'parked'") == [(reason,)]


async def test_a_dry_run_reads_but_neither_acts_nor_shows_typing(capsys):
    real = Noting(pytest.fail)
    real.files["a.txt"] = b"text"

    class Real(Platform):
        def adapter(self, host):
            return real

    muted = DryRun(platform=Real()).adapter(None)
    async with muted.working({}):
        await muted.act(Action("key", now(), "like", {}))
    assert await muted.download(Attachment(name="a.txt"), 10) == b"text"
    assert real.signs == []
    assert '"would_do": "like"' in capsys.readouterr().out
