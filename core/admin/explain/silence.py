"""Explain why a message got no reply."""

from denizen.core.admin.explain.turns import Data
from denizen.core.store.tables import Job

_BY_REASON = {
    "gate": ("gate", "It was only overheard, and the gate decided not to step in."),
    "gate-failed": ("gate", "It was only overheard, and the gate's model could not be asked."),
    "late": ("gate", "It was only overheard, and it was too old by then to answer unasked."),
    "staff": ("gate", "It was only overheard, and staff had taken the conversation over."),
    "not-judged": ("gate", "It was only overheard, and it was empty or its author has opted out."),
    "blocked": ("guard", "Its author was blocked while it waited."),
    "size": ("guard", "It was longer than limits.message_characters."),
    "rate": ("guard", "Its author had reached limits.turns_per_hour."),
    "exchanges": ("guard", "Its author had reached limits.exchanges."),
    "bots": ("guard", "Its author is a bot, and limits.bot_exchanges was reached."),
    "share": ("guard", "Its author had had a fair share of the day's budget."),
    "erased": ("erased", "It was deleted or erased before it was answered."),
}
_BY_KIND = {
    "ignored": ("guard", "limits.allow or limits.block shut its author out, or it was a command "
                "that was not addressed to the bot."),
    "context": ("context", "It was not addressed to the bot, which kept it as context. The gate "
                "is not asked about staff, other bots, or rooms that the bot does not listen to."),
    "listen": _BY_REASON["gate"],
    "control": ("command", "It was a chat command, which is answered without a turn."),
}  # fmt: skip
_BY_OUTCOME = {
    "silence": ("model", "The model chose to say nothing."),
    "unusable": ("model", "The model wrote nothing to post, and nobody had addressed the bot."),
    "failed": ("failure", "This attempt brought no answer. `denizen trace` shows why."),
    "parked": ("failure", "The model gave no answer, so the work is parked. Who asked was told."),
}


def of_turn(outcome: str | None) -> Data | None:
    """Return why a turn that ended so posted nothing, or None if it did post."""
    return _told(*_BY_OUTCOME[outcome]) if outcome in _BY_OUTCOME else None


def of_job(job: Job) -> Data:
    """Return why a message has had no turn."""
    if job.state != "done":
        cause = "failure" if job.reason else "waiting"
        reason = job.reason or "the bot is not running, is paused, or has not got to it yet"
        return _told(cause, f"It is {job.state}: {reason}. See `denizen queue`.")
    if job.reason in _BY_REASON:
        return _told(*_BY_REASON[job.reason])
    if job.reason is None and job.kind in _BY_KIND:
        return _told(*_BY_KIND[job.kind])
    if job.reason is None:
        return _told("unknown", "Nothing is on record of it; its author may have opted out.")
    return _told("dropped", f"It was dropped: {job.reason}.")


def _told(cause: str, explanation: str) -> Data:
    return {"cause": cause, "explanation": explanation}
