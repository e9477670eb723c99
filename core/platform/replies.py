"""Give a question the files of the message that it asks about."""

from collections.abc import Sequence

from denizen.core.base.message import Message


def with_files_of(message: Message, earlier: Message) -> Message:
    """Return the message so that its turn also reads an earlier one's files."""
    files = [file.model_copy(update={"message_id": earlier.id}) for file in earlier.attachments]
    refers_to = tuple(dict.fromkeys([*message.refers_to, earlier.id]))
    return message.model_copy(
        update={"attachments": (*message.attachments, *files), "refers_to": refers_to}
    )


def with_files_above(message: Message, thread: Sequence[Message]) -> Message:
    """Add the latest files in a thread, unless the message has its own or the bot spoke since."""
    for earlier in () if message.attachments else reversed(thread):
        if earlier.author == "self":
            break
        if earlier.attachments:
            return with_files_of(message, earlier)
    return message
