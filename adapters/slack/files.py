"""Files and voice clips. Fetching one takes the bot's token, which only Slack may see."""

from contextlib import suppress
from functools import partial

from yarl import URL

from denizen.adapters.slack.api import Api, Denied, Json
from denizen.core.base.errors import Refused, TryLater
from denizen.core.base.message import Attachment
from denizen.core.platform import downloads

_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")


async def attachments(api: Api, raw: Json) -> tuple[Attachment, ...]:
    found = []
    for file in raw.get("files") or ():
        if file.get("file_access") == "check_file_info":  # Slack Connect sends only the id
            with suppress(Denied, TryLater):
                file = (await api.call("files.info", file=file["id"])).get("file") or file
        if file.get("mode") != "tombstone":
            found.append(_attachment(file))
    return tuple(found)


def _attachment(file: Json) -> Attachment:
    transcription = file.get("transcription") or {}
    preview = transcription.get("preview") or {}
    whole = transcription.get("status") == "complete" and not preview.get("has_more")
    return Attachment(
        name=file.get("name") or file.get("title") or "",
        media_type=file.get("mimetype") or "",
        size=file.get("size"),
        description=(preview.get("content") if whole else file.get("alt_txt")) or "",
        source={"url": file.get("url_private_download") or file.get("url_private")},
    )


def is_slacks(api: Api, url: URL) -> bool:
    """Tell whether an address is on one of Slack's file hosts, or at `api_base`."""
    own = downloads.same_server(url, URL(api.client.base_url))
    return own or (url.scheme == "https" and url.host in _HOSTS)


async def download(api: Api, file: Attachment, most: int) -> bytes:
    if not file.source.get("url"):
        raise Refused("Slack gave no address for the file; does the app have files:read?")
    headers = {"Authorization": f"Bearer {api.client.token}"}
    address = str(file.source["url"])
    data, served_as, _ = await downloads.download(address, most, partial(is_slacks, api), headers)
    # To a token that may not read files, Slack serves its sign-in page, with status 200.
    unsized_page = file.media_type == "text/html" and file.size is None
    if served_as == "text/html" and not unsized_page and len(data) != file.size:
        raise Refused(
            "Slack sent its sign-in page in place of a file: add files:read under the app's "
            "OAuth & Permissions, then reinstall the app"
        )
    return data
