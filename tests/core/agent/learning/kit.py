import json
import re

from tests.site import CHANNEL

HEARD = {**CHANNEL, "addressed": False, "room_name": "general"}


def notes(*listed):
    """A learning pass's answer. Each note's `line` is a few words of the message that it cites."""

    def answer(request):
        task = request.messages[-1]["content"]

        def number(pattern, words):
            return int(re.search(rf"^{pattern} .*{re.escape(words)}", task, re.MULTILINE)[1])

        written = [dict(note) for note in listed]
        for note in written:
            note["line"] = [number(r"\[(\d+)\]", note["line"])]
            if "replaces" in note:
                note["replaces"] = re.search(rf"^- (.*{note['replaces']}.*)", task, re.M)[1]
        return json.dumps({"notes": written})

    return answer


def note(line, about, text, **more):
    return {"line": line, "about": about, "note": text, **more}


async def learn(talk, model, *listed):
    model.script(notes(*listed), kind="learn")
    await talk.settle()  # or the pass could begin before the last message is stored
    await talk.rest()


def on(day, hour=12):
    return {"time": f"2026-01-{day:02}T{hour:02}:00:00Z"}


def stored(site):
    """The text of every learned line and passage."""
    lines = site.sql("SELECT text FROM line WHERE origin = 'learned' AND NOT heading ORDER BY id")
    passages = site.sql("SELECT text FROM entry WHERE kind = 'passage' ORDER BY id")
    return [text for (text,) in [*lines, *passages] if text]


def finds(*texts, about="Ada", **more):
    """A learning pass's answer that cites no line, so that code must find each note's message."""
    return json.dumps({"notes": [{"about": about, "note": text, **more} for text in texts]})
