"""Tell apart the people who write through one account, such as a bridge's webhook."""

import hashlib


def relayed_user(account: str, name: str, avatar: str) -> str:
    """Make up a `Message.user` from all that shows of a writer.

    With the avatar in it, two people of one name stay apart, and a new avatar starts a new memory.
    """
    shown = f"{name}\n{avatar}".encode(errors="replace")
    return f"{account}-{hashlib.sha256(shown).hexdigest()[:12]}"
