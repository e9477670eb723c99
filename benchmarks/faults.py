"""The fault run: mentions on three platforms, while `denizen run` is killed and its services fail.

    python -m benchmarks.faults [--mentions 1000] [--kills 50] [--seed 1]

It prints its counts as JSON, and exits 1 unless every count under `errors` is 0. The seed fixes
the mentions and the faults; where a kill lands also depends on the machine.
"""

import argparse
import asyncio
import json
import random
import re
import secrets
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.end_to_end.processes import Launcher, Run, staged, unfinished
from tests.site import Site
from tests.standins.model import ModelServer, call

POST_LENGTHS = {"bluesky": 300, "discord": 2000, "slack": 4000}
MODEL_TIMEOUT = 10
PATIENCE = 180
"""Seconds without progress after which what is missing counts as lost."""
UNCONFIRMED = "SELECT 1 FROM outbox WHERE maybe_sent AND receipt_id IS NULL"
HALF_SENT = "SELECT 1 FROM outbox GROUP BY job_id HAVING count(receipt_id) NOT IN (0, count(*))"
FAULTS = {
    "repeated deliveries": lambda stage: stage.redeliver(),
    "dropped sockets": lambda stage: stage.drop_connections(),
    "lost responses": lambda stage: stage.lose_next_response(),
    "429s": lambda stage: stage.fail_next(429),
    "500s": lambda stage: stage.fail_next(500),
}
REPORT_TOOL = '''
from denizen import File, read_only

@read_only
def report(number: int):
    """Write a report."""
    return File("report.txt", b"%d" % number, "A report.")
'''


@dataclass(frozen=True)
class Mention:
    number: int
    platform: str
    conversation: str
    person: str
    parts: int
    """How many posts its reply takes."""
    fault: str | None
    """What its platform does just after it."""
    stalls: bool
    """Whether the model leaves the first request about it unanswered."""

    @property
    def has_file(self):
        """Whether a tool returns a file for its reply."""
        return self.platform != "bluesky" and self.number % 4 == 1


def plan(count, seed, platforms=tuple(POST_LENGTHS)):
    """Faults are dealt in rotation, so that even a short run has each kind on each platform."""
    rng = random.Random(seed)
    every = max(1, min(5, count // len(platforms) // len(FAULTS)))
    mentions = []
    for number in range(count):
        place, platform = divmod(number, len(platforms))
        fault = None if place % every else list(FAULTS)[place // every % len(FAULTS)]
        conversation = f"talk{rng.randrange(max(2, count // 100))}"
        person = f"user{rng.randrange(max(2, count // 80))}"
        parts = 3 if place % 8 == 1 else 1
        stalls = number % 20 == 10
        mentions.append(
            Mention(number, platforms[platform], conversation, person, parts, fault, stalls)
        )
    return mentions


def judge(mentions, posts, lines):
    """Count what went wrong. `posts` are (platform, conversation, text), as each accepted them."""
    wanted = {(m.number, part): m for m in mentions for part in range(m.parts)}
    seen, latest = Counter(), {}
    misplaced = out_of_order = 0
    for platform, conversation, text in posts:
        marks = [(int(n), int(part)) for n, part in re.findall(r"\bn(\d+)p(\d+)\b", text)]
        mention = wanted.get(marks[0]) if len(marks) == 1 else None
        place = (platform, conversation)
        if mention is None or place != (mention.platform, mention.conversation):
            misplaced += 1
            continue
        seen[marks[0]] += 1
        out_of_order += seen[marks[0]] == 1 and marks[0] < latest.get(place, marks[0])
        latest[place] = max(marks[0], latest.get(place, marks[0]))
    edits = Counter(int(n) for line in lines for n in re.findall(r"\bn(\d+) by\b", line))
    return {
        "lost": len({number for number, _ in wanted.keys() - seen.keys()}),
        "posted twice": seen.total() - len(seen),
        "out of order": out_of_order,
        "posted in the wrong place": misplaced,
        "memory edits applied twice": edits.total() - len(edits),
        "memory edits lost": sum(mention.number not in edits for mention in mentions),
    }


def judge_files(mentions, posted):
    """Count what went wrong with files, given the contents of each one that was posted."""
    wanted, seen = Counter(m.number for m in mentions if m.has_file), Counter(map(int, posted))
    return {"files lost": (wanted - seen).total(), "files posted twice": (seen - wanted).total()}


class Trial:
    def __init__(self, site, stages, mentions, seed):
        self.site, self.stages, self.mentions = site, stages, mentions
        self.counts = Counter()
        self._rng = random.Random(seed)
        self._sent = self._steps = 0
        self._stalled = set()
        site.model.always["reply"] = self._answer
        if "bluesky" in stages:
            stages["bluesky"].settings["poll_seconds"] = 1
        site.configure(model={"timeout": MODEL_TIMEOUT})
        (site.folder / "report.py").write_text(REPORT_TOOL)
        site.write_bot(
            tools=["report.py"],
            platforms={name: stage.settings for name, stage in stages.items()},
            batching=False,  # so that each mention has a reply of its own to count
            limits={"turns_per_hour": 10**6, "exchanges": 10**6, "outage_notice_seconds": 10**6},
        )

    async def _answer(self, request):
        self.site.model.requests.clear()
        if not request.said:  # the worker asks whether the model is up
            return "OK"
        mention = self.mentions[int(re.search(r"\bn(\d+)\b", request.said)[1])]
        if mention.stalls and mention not in self._stalled:
            self._stalled.add(mention)
            await self._hang()
        self._steps += 1
        if not request.results:
            # Each attempt writes other words, or the store would merge an edit applied twice.
            line = f"Sent n{mention.number} by {secrets.token_hex(6)}"
            return call("memory_insert", label="human", new_string=line)
        if mention.has_file and len(request.results) == 1:
            return call("report", number=mention.number)
        words = int(POST_LENGTHS[mention.platform] * 0.7) // 5 if mention.parts > 1 else 3
        return "\n\n".join(
            f"n{mention.number}p{part}{' moss' * words}." for part in range(mention.parts)
        )

    async def _hang(self):
        """Until the caller hangs up. One that was killed first has seen no time-out."""
        self.counts["model calls left hanging"] += 1
        kills = self.counts["kills"]
        try:
            await asyncio.Future()
        finally:
            self.counts["model time-outs"] += kills == self.counts["kills"]

    async def _send(self, mentions, pause):
        """The platforms side by side, and each one's mentions in order."""

        async def send(name, stage):
            for mention in (mention for mention in mentions if mention.platform == name):
                await asyncio.sleep(self._rng.uniform(0, pause))
                await stage.mention(mention.person, f"n{mention.number}", mention.conversation)
                if mention.fault:
                    self.counts[mention.fault] += 1
                    if waiting := FAULTS[mention.fault](stage):
                        await waiting

        await asyncio.gather(*(send(name, stage) for name, stage in self.stages.items()))

    def _answered(self):
        return self.site.sql("SELECT count(*) FROM turn WHERE kind = 'reply'")[0][0]

    async def connected(self, run):
        await run.says(*(f"is on {name} as" for name in self.stages))

    async def introduce(self, launcher):
        """A first start, since nothing from before it would be answered."""
        async with Run(self.site, launcher=launcher) as run:
            await self.connected(run)
            await run.stop()

    async def _take(self, count):
        """The next mentions. Those with no socket to drop or repeat on come while it is down."""
        batch = self.mentions[self._sent : self._sent + count]
        self._sent += len(batch)
        on_socket = ("repeated deliveries", "dropped sockets")
        first_live = next((at for at, m in enumerate(batch) if m.fault in on_socket), len(batch))
        down = min(first_live, len(batch) // 2)
        await self._send(batch[:down], pause=0)
        return batch[down:]

    async def live_and_die(self, launcher, count):
        """The kill comes after a random share of the model calls that are due, so amid the work.

        Every other one then waits for a post to be on its way, which chance alone seldom hits.
        """
        live = await self._take(count)
        fatal = self._steps + self._rng.randint(1, max(1, 2 * (self._sent - self._answered())))
        async with Run(self.site, launcher=launcher) as run:
            await self.connected(run)
            sending = asyncio.create_task(self._send(live, pause=0.6))
            with suppress(TimeoutError):
                await run.until(lambda: self._steps >= fatal, PATIENCE)
            await asyncio.sleep(self._rng.uniform(0, 0.2))
            if self.counts["kills"] % 2:
                await run.until(lambda: self.site.sql(UNCONFIRMED) or not unfinished(self.site))
            self.counts["kills"] += 1
            await run.stop(signal.SIGKILL)
            await sending
        self._note_kill()

    def _note_kill(self):
        self.counts["kills with work in hand"] += bool(unfinished(self.site))
        self.counts["kills with a send unconfirmed"] += bool(self.site.sql(UNCONFIRMED))
        self.counts["kills halfway through a reply"] += bool(self.site.sql(HALF_SENT))

    async def finish(self, launcher):
        live = await self._take(len(self.mentions))
        async with Run(self.site, launcher=launcher) as run:
            await self.connected(run)
            await self._send(live, pause=0.6)
            with suppress(TimeoutError):
                while (seen := self._progress()) != (len(self.mentions), 0):
                    await run.until(lambda seen=seen: self._progress() != seen, PATIENCE)
            await run.stop()

    def _progress(self):
        return self._answered(), len(unfinished(self.site))

    async def errors(self):
        posts = [
            (name, post.conversation, post.text)
            for name, stage in self.stages.items()
            for post in await stage.posts()
            if post.text  # on Slack, files are a message of their own
        ]
        uploaders = [stage for name, stage in self.stages.items() if name != "bluesky"]
        files = [data for stage in uploaders for data in await stage.files()]
        lines = [text for (text,) in self.site.sql("SELECT text FROM line WHERE text IS NOT NULL")]
        logs = [path.read_text() for path in self.site.folder.glob("*.log")]
        self.counts["posts"] = len(posts)
        self.counts["files"] = len(files)
        return judge(self.mentions, posts, lines) | {
            **judge_files(self.mentions, files),
            "left in the queue": len(unfinished(self.site)),
            "tracebacks": sum(log.count("Traceback") for log in logs),
        }


async def measure(site, launcher, mentions, kills, seed):
    started = time.monotonic()
    async with staged() as stages:
        trial = Trial(site, stages, plan(mentions, seed), seed)
        await trial.introduce(launcher)
        for _ in range(kills):
            await trial.live_and_die(launcher, -(-mentions // (kills + 1)))
            print(f"{time.monotonic() - started:.0f} s: {dict(trial.counts)}", file=sys.stderr)
        await trial.finish(launcher)
        errors = await trial.errors()
    seconds = round(time.monotonic() - started)
    return {"mentions": mentions, "seconds": seconds, **trial.counts, "errors": errors}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mentions", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs and the data in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model, Launcher() as launcher:
        site = Site((options.keep or Path(scratch)).resolve(), model)
        result = asyncio.run(measure(site, launcher, options.mentions, options.kills, options.seed))
    print(json.dumps(result, indent=2))
    sys.exit(any(result["errors"].values()))


if __name__ == "__main__":
    main()
