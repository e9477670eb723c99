"""Keep a small model from guessing: advise it beside the question, and check what it then says.

Asked what somebody's dog is called, it answers "Max" whatever its instructions say. Only the prompt
can know such things, so code can check them. General knowledge, and larger models, are left alone.
"""

import re

from denizen.core.agent.markup import prompt_text
from denizen.core.agent.state import TurnState
from denizen.core.memory.wording import Said, statements
from denizen.core.search.asking import asks, subject_terms
from denizen.core.search.related import is_reply
from denizen.core.search.speakers import says_i
from denizen.core.search.words import terms, topic_terms

_AS_YOURSELF = "Answer as yourself, in a full sentence. Speak of the people above by their names."
_SAY_SO = (
    "Nobody has told you this. Say that you do not know, and give no name or number of your own."
)
_NOT_KNOWN = "I don't know."
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？\n])")
_SMALL_NUMBER = re.compile(r"\b\d{1,2}(?:st|nd|rd|th)?\b")  # which it may have worked out


def advice(turn: TurnState) -> str:
    """Return a note that says to answer from memory, or else not to guess.

    Told always that it may not know, a small model says so of what stands in its prompt.
    """
    message = turn.message
    is_asked = message.addressed and not message.trigger and asks(message.text)
    if not (turn.model.has_few_parameters and is_asked):
        return ""
    subject = subject_terms(message.text[:2000])
    told = [entry for entry in turn.progress.read.values() if not is_reply(entry)]
    texts = [f"{entry.name} {statements(entry.text or '')}" for entry in told]
    heard = [Said([text]) for text in [*texts, *(line.text or "" for line in turn.lines)]]
    held = max((sum(word in said for word in subject) for said in heard), default=0)
    name = "from_memory" if subject and 2 * held >= len(subject) else "no_guessing"
    return prompt_text(name).format(speaker=turn.speaker)


def objection(turn: TurnState, reply: str, prompt: str) -> str:
    """Return the note with which to ask again, or "" if the reply may be posted."""
    if says_i(_said_as_another(turn, reply, prompt)):
        return _AS_YOURSELF
    return _SAY_SO if _without_new_names(turn, reply, prompt) != reply else ""


def without_guesses(turn: TurnState, reply: str, prompt: str) -> str:
    """Return a reply that puts no words in anyone's mouth, and makes up no name or number."""
    if words := _said_as_another(turn, reply, prompt):
        reply = _NOT_KNOWN if says_i(words) else words
    return _without_new_names(turn, reply, prompt)


def _said_as_another(turn: TurnState, reply: str, prompt: str) -> str:
    """Return the words of a reply that goes on with the transcript, under a third person's name."""
    label, _, words = reply.partition(": ")
    account = turn.transcript.account_of(label.removesuffix(" (staff)"))
    is_anothers = account is not None and account not in turn.person.accounts
    is_quotation = words[:40] in prompt
    return words if is_anothers and not is_quotation else ""


def _without_new_names(turn: TurnState, reply: str, prompt: str) -> str:
    if not _is_about_a_member(turn):
        return reply
    shown, sentences = Said([prompt]), _SENTENCE_END.split(reply)
    kept = [one for one in sentences if shown.has_names_of(_SMALL_NUMBER.sub("", one))]
    return reply if kept == sentences else "".join(kept).strip() or _NOT_KNOWN


def _is_about_a_member(turn: TurnState) -> bool:
    others = [x for key, x in turn.transcript.labels.items() if key not in turn.person.accounts]
    names = {first for label in others for first in topic_terms(label)[:1]}
    text = turn.message.text
    return asks(text) and not turn.message.trigger and not names.isdisjoint(terms(text))
