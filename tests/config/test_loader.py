import json
import os
from pathlib import Path

import pytest
from hypothesis import given

from denizen.config.document import Document
from denizen.config.errors import OperatorError
from denizen.config.loader import bot_settings, read_env
from denizen.core.platform.interface import installed_platforms
from tests.config.examples import BOT, CONFIG, VARIABLES
from tests.jumbles import jumble, seeded


def refusal(load, **files):
    with pytest.raises(OperatorError) as raised:
        load(**files)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_documented_files_load_from_any_editor(load, tmp_path, encoding, newline):
    saved = (text.replace("\n", newline).encode(encoding) for text in (CONFIG, BOT, VARIABLES))
    config, bot = load(*saved)
    assert config.data_dir == tmp_path / "data"
    assert config.settings.web.token.get_secret_value() == "console"
    assert (bot.model.name, bot.model.context_window) == ("openai/some-model", 16000)
    assert bot.model.api_key.get_secret_value() == "key"
    assert bot.settings.tools == ["tools/dice.py"] and bot.settings.sleep.every == 5
    logins = [bot.platform(name, installed_platforms()) for name in bot.settings.platforms]
    assert logins[1].token.get_secret_value() == "discord"


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("bots: bots\n\ndatadir: d", "yaml:3: unknown key 'datadir'; did you mean 'data_dir'?"),
        ("model:\n  name: a/b\n  apikey: x", ":3: unknown key 'apikey'; did you mean 'api_key'?"),
        ("model:\n  fallbacks:\n  - a/b\n  - nmae: x", ":4: unknown key 'nmae'; did you mean"),
        ("web:\n  zzz: 1", ":2: unknown key 'zzz'; use one of: host, port, token"),
        ("~: 1", "unknown key 'None'"),
        ("[a, b]: 1", "unknown key"),
        ("\nweb: {port: high}", ":2: web.port: should be a valid integer"),
        ("web: 8300", ":1: web: should be a mapping"),
        ("trace_days: .nan", ":1: trace_days: should be a finite number"),
        ("data_dir: ~no-such-user-here/data", ":1: data_dir: there is no such home folder"),
        ("bots: absent", ":1: bots: cannot read the folder"),
        ("\nmodel: {api_key: abc}", "denizen.yaml:2: model: api_base and api_key need a model"),
        ("model: {name: a/b, api_base: localhost}", "api_base: should start with http"),
        ("bots: a\nbots: b", ":2: the key 'bots' is given twice"),
        ("web:\n\tport: 1", ":2: YAML does not allow a tab"),
        ("web: {token: ${TOKEN}}", ":1: inside braces, a variable needs quotes"),
        ("model: {fallbacks: [${SPARE}]}", ":1: inside braces, a variable needs quotes"),
        ('bots: "bots\n\n\nweb: {}\n', ":1: not valid YAML"),
        ("bots: bots\n---\nweb: {}", ":2: a second YAML document"),
        ("data_dir:\xa0data\nbots: bots", ":1: this line was pasted with a no-break space"),
        ("```yaml\nbots: bots\n```", ":1: this line was pasted with a code fence"),
        ("bots: !!binary aGk=", ":1: not valid YAML"),
        ("- bots", ":1: expected lines of the form"),
        ("bots: !!python/object/apply:os.getcwd []", ":1: not valid YAML"),
        ("web:\n  token: ${TOKEN}", ":2: web.token: ${TOKEN} is not set"),
        (b"bots: bots\n# caf\xe9", ":2: this is not UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ":1: this is not UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_line(load, config, said):
    assert said in refusal(load, config=config)


@pytest.mark.parametrize(
    ("bot", "said"),
    [
        ("", "moss.yaml:1: persona: is required"),
        ("persona: ' '", "persona: is empty"),
        ("persona: I am: Moss", ":1: not valid YAML"),
        (
            "persona: Hi\nblocks:\n- label: a\n- label: b c",
            ":4: blocks.1.label: should be one word",
        ),
        (
            "persona: Hi\nblocks: [{label: a}, {label: a}]",
            ":2: blocks: the label 'a' is used twice",
        ),
        ("persona: Hi\nblocks: [{label: a, limit: 2, value: abc}]", "value has 3 characters"),
        ("persona: Hi\nsleep: {evry: 5}", ":2: unknown key 'evry'; did you mean 'every'?"),
        ("persona: Hi\nsleep: {quiet_minutes: 1e300}", "sleep.quiet_minutes: should be less"),
        ("persona: Hi\ntools: dice.py", ":2: tools: should be a list"),
        ("persona: Hi\nowners: ['@ada']", ":2: owners.0: write an account as PLATFORM:ID"),
        ("persona: Hi\nthread: single", "set privacy: open"),
        ("persona: Hi\nshared_blocks: [lore]", "has no block 'lore'"),
    ],
)
def test_a_mistake_in_a_bot_file_is_named_with_its_line(load, bot, said):
    assert said in refusal(load, bot=bot)


@pytest.mark.parametrize(
    "value", ["*hunter2", "!hunter2", "!hunter2!x y", "[hunter2]", "hunter2: x", '"hunter2']
)
def test_an_error_never_quotes_a_secret(load, value):
    assert "hunter2" not in refusal(load, config=f"web:\n  token: {value}\n")


@pytest.mark.parametrize(
    "bomb",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)),
        f"a: &a {'x' * 10_000}\nb: [{'*a,' * 500}]",
        "a: &a [*a]",
        "a: " + "[" * 600,
    ],
    ids=["lists", "merges", "text", "cycle", "depth"],
)
def test_aliases_and_nesting_cannot_blow_up(load, bomb):
    assert refusal(load, config=bomb).endswith(("trim it", "flatten it"))


def test_a_file_is_refused_where_it_passes_a_limit_and_is_read_no_further(load):
    assert ":2: nested over 30" in refusal(load, config=f"a: 1\nb: {'[' * 40}{']' * 40}\n\tc: *x")


YAML = ("\nblocks: ", "\nmodel: ", "\n  ", "- ", "[", "]", "{", "}", ", ", "&a ", "*a ", "<<: ")
YAML += ("? ", ": ", "a", "1.5", "0x", "_", "!!int ", "!!float ", "!!map ", '"', "\\UFFFFFFFF")


@seeded
@given(jumble(*YAML))
def test_any_jumble_of_yaml_is_a_bot_or_is_refused_by_its_file_name(text):
    try:
        settings = bot_settings(Document.parse(f"persona: Hi\n{text}", Path("moss.yaml"), {}))
    except OperatorError as error:
        assert str(error).startswith("moss.yaml:")
    else:
        assert settings.persona.startswith("Hi")


def test_a_decimal_stays_a_number_where_any_value_will_do(load):
    config, _ = load("model: {params: {temperature: 0.50}}")
    assert json.dumps(config.settings.model.params) == '{"temperature": 0.5}'


def test_an_account_is_spelt_as_messages_spell_it(load):
    _, bot = load(bot="persona: Hi\nlimits: {block: ['Slack: U1 ']}")
    assert bot.settings.limits.block == ["slack:U1"]
    assert "PLATFORM:ID" in refusal(load, bot="persona: Hi\nowners: ['discord:<@803511>']")


def test_dot_env_can_be_read_without_the_environment(load, tmp_path):
    os.environ.update(A="exported", B="exported")
    load(env="A=saved\nEMPTY=\n")
    assert read_env(tmp_path, {}) == {"A": "saved"}


def test_ordinary_aliases_work(load):
    _, bot = load(bot="persona: Hi\nblocks:\n- &a {label: a, limit: 9}\n- {<<: *a, label: b}")
    assert [(block.label, block.limit) for block in bot.settings.blocks] == [("a", 9), ("b", 9)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("007", "007"),
        ("80351110224678912", "80351110224678912"),
        ("1.50", "1.50"),
        ("1234e567", "1234e567"),
        ("no", "no"),
        ("2026-01-05", "2026-01-05"),
        (r'"\ud83d\udc1d"', "🐝"),
        ("$5 or $HOME or $${NAME}", "$5 or $HOME or ${NAME}"),
    ],
)
def test_text_stays_as_it_was_meant(load, written, meant):
    assert load(bot=f"persona: {written}")[1].settings.persona == meant


def test_the_environment_wins_over_dot_env_and_a_value_is_never_read_as_yaml(load):
    os.environ.update(PORT="9", EMPTY="")
    config, _ = load(
        "web:\n  port: ${PORT}\n  host: ${EMPTY}\n  token: ${TOKEN}",
        env="PORT=1\n\n# note\nexport EMPTY = here # why\nTOKEN='a: [b] #${PORT}'\n",
    )
    web = config.settings.web
    assert (web.port, web.host, web.token.get_secret_value()) == (9, "here", "a: [b] #${PORT}")
    assert "TOKEN" not in os.environ


@pytest.mark.parametrize("line", ["KEY: hunter2", 'KEY="hunter2', "hunter2", "set KEY=hunter2"])
def test_a_line_of_dot_env_that_cannot_be_read_is_not_passed_over(load, line):
    said = refusal(load, env=f"A=1\n\n{line}\n")
    assert ".env:3: expected NAME=value" in said and "hunter2" not in said


def test_a_missing_token_breaks_only_its_platform(load):
    _, bot = load(bot=BOT, env="DISCORD_TOKEN=abc")
    assert bot.platform("discord", installed_platforms()).token.get_secret_value() == "abc"
    with pytest.raises(OperatorError, match=r"moss.yaml:11: .*SLACK_BOT_TOKEN"):
        bot.platform("slack", installed_platforms())


@pytest.mark.parametrize(
    "text",
    [
        "---\nrecall: 2\n---\nI am Moss.\n\n---\n\nStill me.\n",
        "\ufeff\r\n--- \r\nrecall: 2\r\n---\r\n\r\nI am Moss.\r\n\r\n---\r\n\r\nStill me.",
    ],
)
def test_a_markdown_bot_has_keys_in_front_and_its_persona_below(load, text):
    settings = load(bot=text, name="moss.md")[1].settings
    assert (settings.recall, settings.persona) == (2, "I am Moss.\n\n---\n\nStill me.")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n---\nrecall: 2\nrecal: 2\n---\nHi", "moss.md:4: unknown key 'recal'"),
        ("---\nrecall: 2\nHi", "moss.md:1: the front matter is not closed"),
        ("---\npersona: Hi\n---\nHi", "moss.md:2: persona: the body of the file is the persona"),
        ("---\nrecall: 2\n---\n", "persona: is required"),
        ("# Moss\n---\nplatforms:\n  discord: {token: x}\n---\nHi", "moss.md:3: "),
        ("platforms:\n  discord: {token: x}\n---\nHi", "moss.md:1: "),
    ],
)
def test_a_mistake_in_a_markdown_bot_is_named_with_its_line(load, text, said):
    assert said in refusal(load, bot=text, name="moss.md")


def test_stray_files_are_not_bots_and_two_files_cannot_be_one(load, tmp_path):
    config, _ = load()
    for name in ["README.md", ".#moss.yaml", "_draft.yaml", "moss.yaml~", "notes.txt"]:
        (tmp_path / "bots" / name).touch()
    assert config.bot_names() == ["moss"]
    assert "name the same bot" in refusal(load, bot="Hi", name="moss.md")


@pytest.mark.parametrize(
    ("model", "inherits"),
    [
        ("openai/other", True),
        ("{timeout: 5}", True),
        ("anthropic/other", False),
        ("{api_base: 'http://127.0.0.1:2/v1'}", False),
        ("{name: openai/other, api_base: 'http://127.0.0.1:2/v1'}", False),
    ],
)
def test_a_key_never_travels_to_another_provider_or_server(load, model, inherits):
    _, bot = load(CONFIG, f"persona: Hi\nmodel: {model}", VARIABLES)
    assert (bot.model.api_key is not None) == inherits


@pytest.mark.parametrize("off", ["false", "no", "off"])
def test_sleep_can_be_turned_off_and_an_empty_key_is_unset(load, off):
    settings = load(bot=f"persona: Hi\nsleep: {off}\nblocks:\nplatforms:\n")[1].settings
    assert (settings.sleep.enabled, settings.blocks, settings.platforms) == (False, [], {})
