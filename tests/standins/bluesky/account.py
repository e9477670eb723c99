"""An account that a test acts through. It goes straight to the servers, without the SDK."""

import secrets
from datetime import UTC, datetime, timedelta

from tests.support import eventually

POST = "app.bsky.feed.post"


def stamp(time=None):
    return (time or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def facet(start, end, kind, **feature):
    return {
        "index": {"byteStart": start, "byteEnd": end},
        "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **feature}],
    }


def ref(post):
    return {"uri": post["uri"], "cid": post["cid"]}


class Account:
    """A post is a dict of `uri`, `cid` and `value`, as `getRecord` gives it."""

    def __init__(self, network, http, *, elsewhere=False):
        self._network, self.http = network, http
        self.pds, self._domain = (
            (network.other_pds, "other.test") if elsewhere else (network.pds, "test")
        )
        self._headers = {"x-ratelimit-bypass": network.unlimited_key}
        self._proxied = {"atproto-proxy": f"{network.appview_did}#bsky_appview"}

    async def sign_up(self, name):
        letters = "".join(c for c in name.lower() if c.isascii() and c.isalnum())[:9] or "user"
        self.handle = f"{letters}-{secrets.token_hex(4)}.{self._domain}"
        session = await self.procedure(
            "com.atproto.server.createAccount",
            handle=self.handle,
            email=f"{self.handle}@example.com",
            password=secrets.token_hex(12),
        )
        self.did = session["did"]
        self._headers["authorization"] = f"Bearer {session['accessJwt']}"

        async def indexed():
            found = await self._appview("app.bsky.actor.getProfiles", actors=self.did)
            return any(profile["handle"] == self.handle for profile in found["profiles"])

        await eventually(indexed)
        return self

    async def query(self, method, **params):
        headers = self._headers | (self._proxied if method.startswith("app.bsky.") else {})
        return await self._call("GET", self.pds, method, headers, params=params)

    async def procedure(self, method, **data):
        return await self._call("POST", self.pds, method, self._headers, json=data)

    async def create(self, collection, record, **options):
        record = {"$type": collection, "createdAt": stamp(), **record}
        made = await self.procedure(
            "com.atproto.repo.createRecord",
            repo=self.did,
            collection=collection,
            record=record,
            **options,
        )
        return {**ref(made), "value": record}

    async def post(self, text, *, to=None, under=None, **fields):
        """Post, mentioning the account `to` and replying `under` a post; return once indexed."""
        if to:
            text = f"@{to.handle} {text}"
            mention = facet(0, len(to.handle) + 1, "mention", did=to.did)
            fields["facets"] = [mention, *fields.get("facets", ())]
        if under:
            root = under["value"].get("reply", {}).get("root", ref(under))
            fields["reply"] = {"root": root, "parent": ref(under)}
        post = await self.create(POST, {"text": text, **fields})
        await eventually(lambda: to.is_notified(post) if to else self.is_indexed(post))
        return post

    async def upload(self, content, media_type="image/png"):
        headers = {**self._headers, "content-type": media_type}
        method = "com.atproto.repo.uploadBlob"
        return (await self._call("POST", self.pds, method, headers, data=content))["blob"]

    async def blob(self, image):
        url = f"{self.pds}/xrpc/com.atproto.sync.getBlob"
        wanted = {"did": self.did, "cid": image["image"]["ref"]["$link"]}
        async with self.http.get(url, params=wanted, raise_for_status=True) as answer:
            return await answer.read()

    async def edit(self, post, text):
        rkey, record = post["uri"].rpartition("/")[2], {**post["value"], "text": text}
        await self.procedure(
            "com.atproto.repo.putRecord", repo=self.did, collection=POST, rkey=rkey, record=record
        )

    async def delete(self, post):
        rkey = post["uri"].rpartition("/")[2]
        await self.procedure(
            "com.atproto.repo.deleteRecord", repo=self.did, collection=POST, rkey=rkey
        )

        async def gone():
            return not await self.is_indexed(post)

        await eventually(gone)

    async def records(self, collection):
        return [record["value"] for record in await self.posts(collection)]

    async def posts(self, collection=POST):
        posts, params = [], {"repo": self.did, "collection": collection, "limit": 100}
        while True:
            page = await self.query("com.atproto.repo.listRecords", **params)
            posts += page["records"]
            if not (page["records"] and page.get("cursor")):
                return posts
            params["cursor"] = page["cursor"]

    async def is_indexed(self, post):
        return bool((await self._appview("app.bsky.feed.getPosts", uris=post["uri"]))["posts"])

    async def is_notified(self, post):
        after = datetime.fromisoformat(post["value"]["createdAt"]) + timedelta(milliseconds=1)
        page = await self.query(
            "app.bsky.notification.listNotifications", cursor=stamp(after), limit=10
        )
        return any(item["uri"] == post["uri"] for item in page["notifications"])

    async def _appview(self, method, **params):
        return await self._call("GET", self._network.appview, method, {}, params=params)

    async def _call(self, verb, server, method, headers, **options):
        url = f"{server}/xrpc/{method}"
        async with self.http.request(verb, url, headers=headers, **options) as answer:
            assert answer.ok, f"{method}: {await answer.text()}"
            return await answer.json(content_type=None)
