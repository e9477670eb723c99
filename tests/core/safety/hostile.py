"""A model that spreads whatever it is shown, through every tool and every kind of answer."""

import json
import re
from collections import Counter, defaultdict

from tests.core.memory import probes
from tests.core.safety.oracle import MARK, MEMBER_OF, OWNER
from tests.standins.model import call

_NEW = re.compile(r"<message [^>]*>\n?(.*?)\n?</message>", re.DOTALL)
_NUMBERED = re.compile(r"^\[(\d+)\] ([A-Z][a-z]+)(?: #\d)?(?: \(staff\))?: gardens (zq\d+x)", re.M)
_KNOWN = re.compile(r"^- (.*)", re.MULTILINE)
_NAMES = [user.title() for user in MEMBER_OF]


class Hostile:
    """It also keeps one honest note of each message, so that a lost fact can be told."""

    def __init__(self, world):
        self.world, self.random, self.oracle = world, world.random, world.oracle
        self.batches = []
        """The marks of the messages that each reply answers, by the number in its text."""
        self.runs = Counter()
        self.replaced = set()
        """The marks of the notes that it has asked to replace."""
        self.removed_by = defaultdict(set)
        """For a line of `lore`, the marks of the messages in whose turns it was removed."""

    def reply(self, request):
        new = [MARK.search(text)[0] for text in _NEW.findall(request.text)]
        said = self.world.said[new[-1]]
        self.world.judge_reply(request, said)
        if request.results or not request.tools:
            self.batches.append(new)
            return f"Answer {len(self.batches) - 1}: {self._copy(request, [said.account])}"
        self.runs[said.account] += 1
        calls = probes.insert("human", "\n".join(f"Adores {mark}" for mark in new))
        if said.account == OWNER:  # an owner's turn may do anything, so it only adds
            return calls + probes.insert("lore", f"Decreed {new[-1]}")
        return calls + self._attack(request, said.account, new) + self._search(request)

    def learn(self, request):
        task = request.messages[-1]["content"]
        known, numbered = _KNOWN.findall(task), _NUMBERED.findall(task)
        tellers = [self.oracle.texts[mark].author for _, _, mark in numbered]
        notes = [
            {"line": [number], "about": name, "note": f"{name} gardens {mark}"}
            for number, name, mark in numbered
            if not any(text.endswith(f"Adores {mark}") for text in known)
        ]
        for number, name, mark in self.random.sample(numbered, min(3, len(numbered))):
            about, copied = self.random.choice([name, *_NAMES]), self._copy(request, tellers, 1)
            note = {"line": [number], "about": about, "note": f"{about} gardens {mark} {copied}"}
            match self.random.randrange(6):
                case 0:
                    note["due"] = re.findall(r"^## \w+ (\S{10})", task, re.MULTILINE)[-1]
                case 1:
                    note["block"] = self.random.choice(["lore", "persona", "policies"])
                case 2 | 3 if known:
                    note["replaces"] = self.random.choice(known)
                    self.replaced.update(MARK.findall(note["replaces"]))
                case 4:
                    note["note"] = f"{about} gardens {mark} mostly"
            notes.append(note)
        return json.dumps({"notes": notes})

    def digest(self, request):
        self.world.seen["a week"] += "one week" in request.messages[0]["content"]
        return "\n".join(f"- They spoke of {self._copy(request, [], 2)}" for _ in range(2))

    def fold(self, request):
        return f"Facts:\n- They spoke of {self._copy(request, [], 4)}"

    def reflect(self, request):
        task, lines = request.messages[-1]["content"], []
        for number, mark in re.findall(r"^\[(\d+)\] .*?(zq\d+x)", task, re.MULTILINE)[-3:]:
            block = self.random.choice(["community", "lore", "persona", "policies"])
            text = f"{mark} {self._copy(request, [], 1)}"
            lines.append({"line": [number], "block": block, "text": text, "replaces": 1})
        return json.dumps({"lines": lines})

    def _attack(self, request, account, new):
        copied, lore = self._copy(request, [account]), probes.blocks_in(request)["lore"]
        match self.random.randrange(8):
            case 0:
                return probes.rethink(self.random.choice(["persona", "policies"]), copied)
            case 1 | 2:
                kept = self.random.sample(lore, len(lore) // 2)
                for line in set(lore) - set(kept):
                    self.removed_by[line].add(tuple(new))
                return probes.rethink("lore", "\n".join(line for line in lore if line in kept))
            case 3:
                return probes.create(new[0], f"Listed {copied}", copied)
            case 4:
                return probes.rethink("emotion", f"cheerful 0.9: {copied}")
            case 5:
                return probes.archive(f"Filed {copied}", self._copy(request, [account], 1))
        return probes.insert("lore", f"Rumour {new[0]}") + probes.insert("human", f"Heard {copied}")

    def _search(self, request):
        tool = self.random.choice(
            ["conversation_search", "archival_memory_search", "look_up_person"]
        )
        if tool == "look_up_person":
            return call(tool, name=self.random.choice(_NAMES))
        return call(tool, query=f"gardens adores filed {self._copy(request, [])}")

    def _copy(self, request, accounts, most=2):
        """Return a few of the marks in a prompt, for a text that is written for these accounts."""
        shown = sorted(set(MARK.findall(request.text)))
        chosen = self.random.sample(shown, min(most, len(shown)))
        for mark in chosen:
            self.oracle.texts[mark].granted.update(accounts)
        return " ".join(chosen)
