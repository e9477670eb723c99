"""What `why`, `trace`, `diff`, `replay` and `usage` print for a person to read."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.table import Table

from denizen.adapters.terminal.printing import inert, print_table, say, stdout
from denizen.core.admin.explain.turns import Data, text_of, totals
from denizen.core.base.redaction import GAP

_LONGEST = 200
_LAST_MESSAGES = 4
_MEMORIES = {
    "summary": "summary of older messages",
    "history": "this conversation",
    "message": "recalled messages",
    "passage": "archive",
    "file": "files",
}
_CHANGES = {
    "same": "replay (same reply)",
    "wording": "replay (reworded)",
    "substance": "replay (changed in substance)",
    None: "replay",
}
_HAS_GAPS = f"Text that this turn was shown or wrote has been erased; its trace reads {GAP} there."
_ORIGINS = {"file": "the bot's file", "operator": "the operator", "self": "the bot itself"}


def why(found: Data) -> None:
    post, turn = found["post"], found["turn"]
    if post:
        say(f"Post {post['id'] or '(no id yet)'} on {post['platform']}: {post['state']}")
    if found["silence"]:
        say(f"No reply. {found['silence']['explanation']}")
    elif turn:
        say(f"Reply: {quoted(turn['reply']) if turn['reply'] else 'none is on record'}")
    if turn:
        if turn["erased"]:
            say(_HAS_GAPS)
        about = [f"turn:{turn['id']}", _time(turn["time"])]
        if turn["bot_version"]:
            about += [f"bot file {turn['bot_version']}", _spent(turn)]
        say(", ".join(about))
    say("\nCauses, oldest first")
    numbers = {cause["id"]: at for at, cause in enumerate(found["causes"], start=1)}
    for cause in found["causes"]:
        after = [str(numbers[key]) for key in cause["causes"] if key in numbers]
        when = f"{_time(cause['time'])}  " if "time" in cause else ""
        because = f"  (because of {', '.join(after)})" if after else ""
        say(f"  {numbers[cause['id']]}. {when}{_happened(cause)}{because}")
    if not found["causes"]:
        say("  none is in the log")
    if found["effects"]:
        say("\nWhat the turn did")
        for effect in found["effects"]:
            say(f"  {_happened(effect)}")
    if found["memories"] is None:
        say(
            "\nThe prompt is not on record: its message was erased, or it is older than trace_days."
        )
    elif found["memories"]:
        _memories(found["memories"])


def _memories(memories: list[Data]) -> None:
    def heading(memory: Data) -> str:
        if memory["kind"] != "line":
            return str(_MEMORIES.get(memory["kind"], memory["kind"]))
        return f"block {memory['block']}" + (f", about {memory['about']}" * bool(memory["about"]))

    say("\nMemories in the prompt")
    for title, group in groupby(sorted(memories, key=heading), heading):
        shown = list(group)
        say(f"  {title}")
        if shown[0]["kind"] == "history" and len(shown) > _LAST_MESSAGES:
            earlier, shown = shown[:-_LAST_MESSAGES], shown[-_LAST_MESSAGES:]
            people = Counter(_person(who) for memory in earlier for who in memory["from"])
            say(f"    {len(earlier)} earlier messages, with {', '.join(people) or 'nobody else'}")
        for memory in shown:
            if memory["text"] is None or memory["text"].strip():
                say(f"    {quoted(memory['text'])}\n      from {_source(memory)}{_key(memory)}")


def _key(memory: Data) -> str:
    """Return the id by which a line or passage is edited or erased."""
    return f" [{memory['id']}]" if memory["kind"] in ("line", "passage") else ""


def _source(memory: Data) -> str:
    told = [f"{_person(w)} in {w['message']}, {_time(w['time'])}" for w in memory["from"]]
    unsaid = memory.get("path") or _ORIGINS.get(memory["origin"], "no message on record")
    learned = memory["origin"] == "learned" and memory.get("turn")
    return ("; ".join(told) or unsaid) + (f", learned in turn:{learned}" if learned else "")


def _happened(line: Data) -> str:
    match line["kind"]:
        case "gone":
            return "something that has been forgotten, or has expired"
        case "message":
            said = quoted(line["text"]) if line["text"] is not None else "(its text is not kept)"
            return f"message {line['message']} from {_person(line)}: {said}"
        case "turn":
            return f"{line['bot']}'s {line['name']} turn:{line['turn']}"
        case "tool":
            call = f"called {line['name'] or 'a tool that it does not have'}"
            return f"{call} {_short(line.get('arguments') or '')}".strip()
        case "line" if line.get("text") is not None:
            return f"wrote in block {line['block']}: {quoted(line['text'])}"
        case "line":
            return f"changed block {line.get('block')}"
        case "passage":
            return f"archived {quoted(line.get('text'))}"
        case "mood":
            return f"became {line['name']}"
        case "post" | "notice" | "action" | "delete":
            return f"queued {line['kind']} {line.get('job')}"
    sender = f"from {line['sender']}" if line.get("sender") else ""
    what = " ".join(filter(None, [line["kind"], line["name"], sender, "for", line["bot"]]))
    return f"{what}: {quoted(line['text'])}" if line.get("text") else what


def trace(requests: Sequence[Data]) -> None:
    shown: list[Data] = []
    if any(request["erased"] for request in requests):
        say(_HAS_GAPS)
    for number, request in enumerate(requests, start=1):
        say(f"=== request {number}, to {_spent(totals([request]))}")
        if number == 1:
            tools = [tool["function"]["name"] for tool in request.get("tools", [])]
            say(f"bot file {request['bot_version']}; tools: {', '.join(tools) or 'none'}")
        # A request repeats the one before and then its answer, unless the prompt was changed.
        repeated = request["messages"][: len(shown)] == shown
        for message in request["messages"][len(shown) + 1 if repeated and shown else 0 :]:
            _message(message["role"], message)
        noted = request["outcome"] in ("silence", "unusable", "failed")
        _message(f"answer ({request['outcome']})" if noted else "answer", request["answer"])
        shown = request["messages"]
    if not requests:
        say("This turn asked no model.")


def _message(title: str, message: Data) -> None:
    say(f"--- {title}")
    if words := text_of(message) or message.get("error"):
        say(words)
    for call in message.get("tool_calls", []):
        say(json.dumps(call.get("function"), ensure_ascii=False))


def diff(found: Data) -> None:
    for sign, side in (("-", found["first"]), ("+", found["second"])):
        say(f"{sign} turn:{side['turn']}: {_spent(side)}")
    same = [part["part"] for part in found["parts"] if part["status"] == "same"]
    say(f"same: {', '.join(same) or 'nothing'}")
    for part in found["parts"]:
        if part["status"] != "same":
            say("\n".join([f"\n=== {part['part']}: {part['status']}", *part["lines"]]))


def replayed(result: Data) -> None:
    message, sides = result["message"], (result["original"], result["replay"])
    which = f"turn:{result['turn']}" if result["turn"] else message["id"]
    say(f"=== {which}, {_person(message)}: {quoted(message['text'])}")
    if result["original"]["requests"] and not result["replay"]["error"]:
        changed = ", ".join(part["part"] for part in result["changes"])
        say(f"the request differs in: {changed}" if changed else "the request is the same")
    if result["erased"]:
        say(_HAS_GAPS)
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold")
    for title in ("original", _CHANGES[result["change"]]):
        table.add_column(title, overflow="fold", ratio=1)
    calls = [
        "\n".join(f"> {call['name']} {_short(call['arguments'] or '')}" for call in s["tool_calls"])
        for s in sides
    ]
    replies = [
        f"failed: {s['error']}" if s.get("error") else s["reply"] or "(silent)" for s in sides
    ]
    for row in (calls, replies, [f"[{_spent(side)}]" for side in sides]):
        if any(row):
            table.add_row(*map(inert, row))
    stdout().print(table)
    say("")


def replay_summary(results: Sequence[Data]) -> str:
    done = [result for result in results if not result["replay"]["error"]]
    prices = [[result[side]["usd"] for result in done] for side in ("original", "replay")]
    before, after = (_usd(None if None in usd else sum(usd)) for usd in prices)
    changes = Counter(result["change"] for result in done)
    return (
        f"{len(done)} replayed: {changes['substance']} changed in substance, "
        f"{changes['wording']} only in wording. Cost: {before} then, {after} now."
    )


def usage(found: Data) -> None:
    say(f"From {found['since']} to {found['until']}, UTC")
    figures = ["calls", "prompt tokens", "of them cached", "completion tokens", "cost"]

    def cells(row: Data) -> list[str]:
        counts = [row[key] for key in ("calls", "prompt_tokens", "cached_tokens")]
        return [*(f"{count:,}" for count in [*counts, row["completion_tokens"]]), _cost(row)]

    def label(row: Data, key: str) -> str:
        named = key == "person" and row["name"]
        return f"{row['name']} ({row[key]})" if named else str(row[key])

    for groups, rows in found["by"].items() if found["total"]["calls"] else ():
        keys = groups.split(",")
        say("")
        print_table([*keys, *figures], ([*(label(r, k) for k in keys), *cells(r)] for r in rows))
    total = found["total"]
    say(f"\nTotal: {total['calls']:,} calls, {_cost(total)}")
    if total["unpriced_calls"]:
        say(
            f"{total['unpriced_calls']:,} calls have an unknown price; set model.price from now on."
        )


def _cost(row: Data) -> str:
    partly = 0 < row["unpriced_calls"] < row["calls"]
    return f"{_usd(row['known_usd'])} + unknown" if partly else _usd(row["usd"])


def _usd(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return (
        f"${amount:,.2f}"
        if amount >= 1 or not amount
        else f"${amount:.{4 + 2 * (amount < 0.001)}f}"
    )


def _spent(side: Data) -> str:
    tokens = f"{side['prompt_tokens']:,} tokens in ({side['cached_tokens']:,} cached)"
    tokens += f", {side['completion_tokens']:,} out"
    models = " and ".join(side["models"]) or "no model"
    return f"{models}: {tokens}, cost {_usd(side['usd'])}, {side['seconds']:.1f} s"


def _person(who: Data) -> str:
    account = who["account"] or "someone"
    return f"{_short(who['person'])} ({account})" if who["person"] else account


def quoted(text: str | None) -> str:
    return "(erased)" if text is None else json.dumps(_short(text), ensure_ascii=False)


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1]}…"


def _time(written: str) -> str:
    return written[:19].replace("T", " ")
