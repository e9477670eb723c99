"""Read an export of format 1 as one of format 2, filling in what migration 0002 fills in."""

import json
from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]


def upgraded(records: Iterator[Record]) -> Iterator[Record]:
    """Give notes their tellers, and mark the messages that had yet to be learned."""
    names: dict[str | None, str] = {}
    learned_through: dict[int, int] = {}
    turns: dict[int, Record] = {}
    accounts: dict[tuple[str, int], str | None] = {}
    for record in records:
        row = record.get("row", {})
        turn = turns.get(row.get("turn_id"), {})
        match record.get("table"):
            case "account":
                names[row["key"]] = row["name"]
            case "conversation":
                learned_through[row["id"]] = row.pop("learned_through")
                del row["unlearned_turns"]
                root = row["room"] or ""
                if root.startswith("at://") and row["key"] == json.dumps(
                    ["bluesky", root, None, "public"]
                ):
                    key = json.dumps(["bluesky", "feed", root, "public"])
                    row |= {"room": "feed", "thread": root, "key": key}
            case "turn":
                turns[row["id"]] = {"kind": row["kind"], "account": row["account"]}
            case "entry":
                accounts["entry", row["id"]] = row["account"]
                if row["kind"] == "passage" and row["author"] == "self":
                    row["name"] = names.get(row["account"], "")
                elif row["kind"] == "message" and row["text"] and turn.get("kind") == "reply":
                    row["unlearned"] = row["place"] > learned_through[row["conversation_id"]]
            case "line" if row["origin"] == "learned" and row["text"] is not None:
                row["account"] = accounts["line", row["id"]] = turn.get("account")
                row["name"] = names.get(row["account"], "")
            case "source":
                said_by = accounts.get(("entry", row["message_id"]))
                note = ("line", row["line_id"]) if row["line_id"] else ("entry", row["passage_id"])
                row["cited"] = None in (said_by, accounts.get(note)) or said_by == accounts[note]
        yield record
