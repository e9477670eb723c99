"""Write the tables of docs/config.md from the schemas: `python -m tests.config.reference`."""

import json
from pathlib import Path

from denizen.config.schema import schemas
from denizen.core.platform.interface import installed_platforms

PAGE = Path(__file__).parents[2] / "docs/config.md"
MARK = "<!-- The rest is generated. To update it: .venv/bin/python -m tests.config.reference -->\n"
_TYPES = {"string": "text", "integer": "whole number", "boolean": "`true`, `false`"}


def updated(page):
    return page[: page.index(MARK)] + MARK + tables()


def tables():
    config, bot = schemas(installed_platforms()).values()
    known, titles, text = config["$defs"] | bot["$defs"], {}, ""
    pending = [("## Keys of denizen.yaml", "", config), ("## Keys of a bot file", "", bot)]

    def link(path, name, schema):
        """A mapping gets its table under the first key that takes it."""
        if name not in titles:
            titles[name] = path
            below.append((f"### {path}", f"{path}.", schema))
        return f"[`{titles[name]}`](#{titles[name].replace('.', '')}) keys"

    def kind(path, form):
        if "anyOf" in form:
            forms = [f for f in form["anyOf"] if f.get("type") != "null" and not _is_variable(f)]
            return " or ".join(kind(path, each) for each in forms)
        if "$ref" in form:
            name = form["$ref"].rpartition("/")[2]
            return link(path, name, known[name]) if "properties" in known[name] else "anything"
        if "enum" in form:
            return ", ".join(f"`{value}`" for value in form["enum"])
        if form["type"] == "array":
            return f"list of {kind(path, form['items'])}"
        if form["type"] == "object":
            named = sorted(form.get("properties", {}).items())
            return ", ".join(link(f"{path}.{n}", n, keys) for n, keys in named) or "mapping"
        return _TYPES.get(form["type"], form["type"])

    while pending:
        (title, prefix, schema), below = pending.pop(0), []
        text += f"\n{title}\n\n| key | takes | default | meaning |\n|---|---|---|---|\n"
        for name, key in schema["properties"].items():
            default = "required" if name in schema.get("required", ()) else _shown(key)
            meaning = " ".join(key.get("description", "").split()).replace("|", "\\|")
            text += f"| `{name}` | {kind(prefix + name, key)} | {default} | {meaning} |\n"
        pending[:0] = below
    return text


def _is_variable(form):
    return form.get("pattern", "").startswith(r"\$\{")


def _shown(key):
    value = key.get("default")
    if value in (None, "") or isinstance(value, dict):
        return ""
    if isinstance(value, list):
        return ", ".join(f"`{item}`" for item in value)
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
