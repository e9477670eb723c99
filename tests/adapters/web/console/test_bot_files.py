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


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_is_saved_reads_back_and_the_rest_is_untouched(config, newline):
    rest = "recall:    3\nblocks:\n-   label: lore\n"
    path = config.bots_dir / "moss.yaml"
    path.write_text(f"persona: I am Moss.\n  # Keep it short.\n{rest}", newline=newline)
    lore = BlockForm(label="lore", saved_as="lore", description="Jokes\nand names")
    edit(config, persona="One.\nTwo.", blocks=[lore])
    form = bot_files.read(config, "moss")
    assert (form.persona, form.blocks) == ("One.\nTwo.", [lore])
    assert f"# Keep it short.\n{rest}".replace("\n", newline).encode() in path.read_bytes()


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("openai/two", ["api_key", "params"]),
        ("anthropic/other", ["params"]),
        ("", ["api_key", "params"]),
    ],
)
def test_another_model_keeps_no_old_price_and_another_provider_no_old_key(config, name, kept):
    keys = "  price: {input: 1, output: 2}\n  tools: false\n  params: {temperature: 0}\nblocks:"
    (config.bots_dir / "moss.yaml").write_text(WRITTEN.replace("blocks:", keys))
    edit(config, model=name)
    form = bot_files.read(config, "moss")
    assert (form.model, form.model_keys) == (name, kept)


def test_a_renamed_block_keeps_its_other_keys(config):
    lore, plans = bot_files.read(config, "moss").blocks
    text = edit(config, blocks=[lore.model_copy(update={"label": "jokes"}), plans])
    assert text == WRITTEN.replace("label: lore", "label: jokes")
    with pytest.raises(OperatorError, match="'human' is built in"):
        edit(config, blocks=[plans.model_copy(update={"label": "human"})])
