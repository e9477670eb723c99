import json
import shutil
from pathlib import Path

RELEASE = Path(__file__).parents[2] / "releases" / "0.1.0"
ROOT = "at://did:plc:ada/app.bsky.feed.post/1"


async def test_a_thread_that_was_a_room_of_its_own_goes_on_in_the_feed(site):
    shutil.copytree(RELEASE / "data", site.data)
    [(known,)] = site.sql("SELECT min(id) FROM conversation WHERE scope = 'public'")
    key = json.dumps(["bluesky", ROOT, None, "public"])
    changes = f"key = '{key}', platform = 'bluesky', room = '{ROOT}', thread = NULL"
    site.sql(f"UPDATE conversation SET {changes} WHERE id = {known}")
    async with site.open() as moss:
        await moss.send("hello", platform="bluesky", audience="public", room="feed", thread=ROOT)
    query = "SELECT id, room, thread FROM conversation WHERE platform = 'bluesky'"
    assert site.sql(query) == [(known, "feed", ROOT)]
