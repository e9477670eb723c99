"""How soon is a long PDF searchable, and what does indexing it do to replies meanwhile?

    python -m benchmarks.files

A live bot with the default embedder and a stand-in model that answers at once, so a reply's time
is all Denizen's own. The PDF is made of shuffled model-written sentences, 2,500 characters a page.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import textwrap
import time
from pathlib import Path

from denizen.core.abilities.files import chunks
from denizen.core.audience import EVERYTHING
from denizen.core.search.hybrid import Query, search
from tests.media import pdf
from tests.site import Site
from tests.standins.model import ModelServer

NEEDLE = "The zeppelin valve opens to the left."


def manual(count: int) -> bytes:
    lines = Path(__file__).with_name("data").joinpath("facts.txt").read_text("utf-8").splitlines()
    sentences = [line.split(" | ")[0] for line in lines if line[0] != "#" and line.isascii()]
    rng = random.Random(1)
    pages = [" ".join(rng.choices(sentences, k=100))[:2500] for _ in range(count - 1)]
    return pdf([textwrap.fill(page, 100) for page in [*pages, NEEDLE]])


async def measure(site: Site, pages: int) -> None:
    site.configure(embedder={})
    site.write_bot(files=["docs"], limits={"turns_per_hour": 100_000})
    (site.folder / "docs").mkdir()
    document, people = manual(pages), iter(range(100_000))
    async with site.open(mode="live") as moss:
        bot = moss.bot

        async def reply() -> float:
            started = time.monotonic()
            assert await moss.say("How do I look after a garden?", user=f"u{next(people)}")
            took = time.monotonic() - started
            await asyncio.sleep(1)
            return took

        async def is_found() -> bool:
            hits = await search(bot.index, bot.name, EVERYTHING, Query(NEEDLE, kind=chunks.KIND))
            return any(hit.entry.text == NEEDLE for hit in hits)

        async def is_embedded() -> bool:
            return await bot.index.count_pending(bot.name) <= 2

        def report(title: str, times: list[float]) -> None:
            median, worst = statistics.median(times) * 1000, max(times) * 1000
            print(f"{title}: {len(times)} replies, median {median:.0f} ms, worst {worst:.0f} ms")

        report("before", [await reply() for _ in range(18)][3:])
        (site.folder / "docs" / "manual.pdf").write_bytes(document)
        started = time.monotonic()
        for title, is_done in (("by words", is_found), ("by meaning", is_embedded)):
            times = [await reply()]
            while not await is_done():
                times.append(await reply())
            report(f"searchable {title} after {time.monotonic() - started:.0f} s", times)
        report("after", [await reply() for _ in range(15)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500)
    pages = parser.parse_args().pages
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        asyncio.run(measure(Site(Path(folder), model), pages))


if __name__ == "__main__":
    main()
