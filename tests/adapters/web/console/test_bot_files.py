import pytest

from denizen.adapters.web.console import bot_files
from denizen.adapters.web.console.bot_files import BlockForm, Form
from denizen.config.loader import load_config
from denizen.core.admin import Conflict, bot_editing
from denizen.core.base.errors import OperatorError

WRITTEN = """\
# Moss, for the garden club.
persona: |
  # Not a comment
  I am Moss.
policies: "TypingIndicator as ${SIGNATURE}."  # from .env
model:
  name: openai/one
  api_key: ${MOSS_KEY}
blocks:
  - label: lore  # running jokes
    writable_by: sleep
  - label: plans
# Who is kept out.
limits:
  block:
    - slack:U1
# The end.
"""


@pytest.fixture
def config(site):
    (site.folder / ".env").write_text("MOSS_KEY=made-up-key-123\nSIGNATURE=made-up-name\n")
    (site.folder / "bots/moss.yaml").write_text(WRITTEN)
    return load_config(site.config)


def edit(config, name="moss", **changes):
    bot_files.save(config, name, bot_files.read(config, name).model_copy(update=changes))
    return next(path for path in config.bot_paths() if path.stem == name).read_text()


def test_an_edit_changes_only_its_own_line_and_expands_nothing(config):
    assert "made-up" not in bot_files.read(config, "moss").model_dump_json()
    assert edit(config, model="openai/two") == WRITTEN.replace("openai/one", "openai/two")


def test_comments_outlive_the_entries_beside_them(config):
    edit(config, persona="I am new.\nVery.", blocks=[BlockForm(label="lore", limit=9)])
    bot_editing.set_blocked(config, "moss", ["slack:U1"], False)
    settings = config.bot("moss").settings
    assert [(b.label, b.limit, b.writable_by) for b in settings.blocks] == [("lore", 9, "sleep")]
    assert (settings.persona, settings.limits.block) == ("I am new.\nVery.", [])
    text = edit(config, blocks=[])
    for comment in ("# Moss,", "# from .env", "# running jokes", "# Who is kept", "# The end."):
        assert text.count(comment) == 1
    assert "Not a comment" not in text


@pytest.mark.parametrize("front", ["", "---\n# Hers.\nrecall: 3\n---\n"])
def test_a_markdown_bot_keeps_its_persona_in_the_body(config, front):
    (config.bots_dir / "fern.md").write_text(f"{front}I am Fern.\n")
    text = edit(config, "fern", persona="I am a fern.", approval=True)
    assert text == (front[:-4] or "---\n") + "approval: true\n---\nI am a fern.\n"


@pytest.mark.parametrize("change", [{"persona": " "}, {"tools": ["nope"]}, {"policies": "${NOPE}"}])
def test_a_form_that_would_break_the_bot_writes_nothing(config, change):
    with pytest.raises(OperatorError, match=r"^moss\.yaml:\d+: "):
        edit(config, **change)
    assert [path.read_text() for path in config.bots_dir.iterdir()] == [WRITTEN]


@pytest.mark.parametrize("version", ["", "older"])
def test_a_file_that_the_form_has_not_seen_is_not_overwritten(config, version):
    with pytest.raises(Conflict):
        bot_files.save(config, "moss", Form(version=version, persona="x"))


@pytest.mark.parametrize("name", ["../out", ".hidden", "readme", "a\0b", "a\n"])
def test_a_new_name_is_one_plain_word(config, name):
    with pytest.raises(OperatorError, match="small letters"):
        bot_files.save(config, name, Form(persona="x"))


def test_a_blocked_id_is_neither_a_pattern_nor_a_variable(config):
    bot_editing.set_blocked(config, "moss", ["web:*", "web:${MOSS_KEY}"], True)
    assert config.bot("moss").settings.limits.block == ["slack:U1", "web:[*]", "web:${MOSS_KEY}"]
