import copy
import random
import re
from pathlib import Path

import pytest

from denizen.config.document import Document
from denizen.config.errors import OperatorError
from denizen.config.yaml_editing import with_data

PATH = Path("moss.yaml")
FILES = [
    "",
    "# c1\n",
    '{\n "persona": "x",\n "model": {"name": "a/b"}, "tools": []\n}',
    """\
# c1
persona: I am Moss.   # c2
    # c3

policies:
model: {name: a/b, timeout: 5}  # c4
tools: [one, two]
blocks:
-   label: lore  # c5
    value: >  # c6
        Folded
        text
    # c7
-   label: plans
        # c8
limits:
    block:
        - slack:U1  # c9
        - 'slack:U2'
""",
    "persona: |\n  One\n\n  Two\n\n# c1\nblocks:\n  - {label: a}\n  - label: b\n    value: x",
]
TEXTS = [
    *("plain", "two\nlines", "ends\n", "ends twice\n\n", " indented\nfirst", "\nblank first", ""),
    *("a: b", "a # b", "a\n# b", "true", "007", "- x", "é 🌱", "tab\there\nx", "x\n  \ny", "*a"),
    *("a\x85b\nc", "a\u2028b", 'say "hi"\\', "trailing \nspace ", "---\nx", "a\r\nb"),
]


def read(text):
    return Document.parse(text, PATH, {}).data


def change(data, chance):
    """Add, remove or replace something, at any depth."""
    keys = list(data if isinstance(data, dict) else range(len(data)))
    key, act = chance.choice(keys or [None]), chance.random()
    new = chance.choice([*TEXTS, True, 9, [], ["x"], {"label": "new", "value": "a\nb"}])
    if key is None or act < 0.2:
        data.update({f"key{len(data)}": new}) if isinstance(data, dict) else data.append(new)
    elif act < 0.35:
        del data[key]
    elif isinstance(data[key], dict | list) and act < 0.9:
        change(data[key], chance)
    else:
        data[key] = new


@pytest.mark.parametrize("text", FILES)
def test_any_change_reads_back_and_keeps_every_comment(text):
    chance, before = random.Random(17), read(text)
    for _ in range(80):
        data = copy.deepcopy(before)
        for _ in range(chance.randint(1, 3)):
            change(data, chance)
        saved = with_data(text, data, PATH)
        assert read(saved) == data
        assert sorted(re.findall(r"# c\d", saved)) == re.findall(r"# c\d", text)


def test_only_the_changed_value_is_written_again():
    text = FILES[3]
    saved = with_data(text, read(text) | {"persona": "One\nTwo"}, PATH)
    assert saved == text.replace("I am Moss.   # c2\n    # c3", "|-   # c2\n  One\n  Two\n# c3")


def test_a_change_that_an_alias_would_spread_is_refused():
    text = "persona: &same Moss\npolicies: *same\n"
    assert with_data(text, read(text) | {"policies": "Rules"}, PATH).endswith("policies: Rules\n")
    with pytest.raises(OperatorError, match="make it in the file"):
        with_data(text, read(text) | {"persona": "Fern"}, PATH)
