"""Files that are valid YAML or Markdown, but would not mean what their writer meant."""

import json

import pytest

from denizen.config.text_files import decode
from tests.config.test_loader import refusal

LOGINS = "platforms: {discord: {token: x}, slack: {bot_token: x}, bluesky: {handle: x}}\n"
CONNECTED = f"persona: Hi\n{LOGINS}"
KEYS = "approval: true\nmodel:\n  api_key: hunter2\n"


@pytest.mark.parametrize(
    "text",
    [
        f"# Moss\n\n---\n{KEYS}---\nI am Moss.",
        f"<!-- our bot -->\n---\n{KEYS}---\nI am Moss.",
        f"```markdown\n---\n{KEYS}---\nI am Moss.\n```",
        f"```yaml\n{KEYS}```\nI am Moss.",
        f"---\n```yaml\n{KEYS}```\n---\nI am Moss.",
        f"{KEYS}\nI am Moss.",
        f"I am Moss.\n\n{KEYS}",
        f"---\nrecall: 2\n---\n{KEYS}---\nI am Moss.",
        f"—\n{KEYS}—\nI am Moss.",
        "+++\napproval = true\n+++\nI am Moss.",
        '{"approval": true}\nI am Moss.',
        "# Moss\n---\naproval: true\n---\nI am Moss.",
        "Approval: true\nI am Moss.",
        "- **approval**: true # for now\nI am Moss.",
        "    API_KEY=hunter2\nI am Moss.",
        "policies: Never promise a refund.\nI am Moss.",
    ],
)
def test_settings_never_become_the_persona(load, text):
    said = refusal(load, bot=text, name="moss.md")
    assert "moss.md:" in said and "hunter2" not in said
    assert "between two --- lines" in said or "code fence; remove it" in said


@pytest.mark.parametrize(
    "persona",
    [
        "# Moss\n\nI am Moss.\n\n---\n\nTone: dry\nAge: 40\n\n---",
        "Tools:\n- a spade\n\nteam: the gardeners of plot nine",
        "Password: never ask for one.\nFiles: [the wiki](https://example.org)",
    ],
)
@pytest.mark.parametrize("front", ["", "\n\n---\n# a comment\nrecall: 2\n---\n"])
def test_prose_with_colons_is_a_persona(load, front, persona):
    assert load(bot=front + persona, name="moss.md")[1].settings.persona == persona


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("policies: Send billing questions to #support and never promise a refund.", "' #'"),
        ("policies: Be kind.  #support takes billing.", "' #'"),
        ("policies: Press # to reach a person.", "' #'"),
        ("policies: #support takes billing.", "' #'"),
        ("policies: #support takes billing.\nrecall: 2", "' #'"),
        ("policies:\n  #support takes billing.\n  Be kind.", "' #'"),
        ("policies: Send billing to\n  #support at once.", "' #'"),
        ("blocks:\n- label: a\n  value: Rule #1 is kindness", "' #'"),
        ("listening:\n  instructions: Watch #help", "' #'"),
        ("emotion:\n  moods:\n  - feeling like #1", "' #'"),
        ("policies: &c. is short for et cetera", "begins with & or !"),
        ("policies: ! Never swear", "begins with & or !"),
        ("policies: !forget erases a person", "in quotes"),
        ("blocks: [{label: a, description: Name, value}]", "a comma ends the value"),
    ],
)
def test_text_that_yaml_would_cut_is_refused(load, keys, said):
    assert said in refusal(load, bot=f"persona: Hi\n{keys}")


@pytest.mark.parametrize(
    ("keys", "policies"),
    [
        ("policies: Be kind. # the team asked", "Be kind."),
        ("policies: Be kind  # the team asked", "Be kind"),
        ("policies: 'Ask in #support' #quoted", "Ask in #support"),
        ("policies: | #block\n  Ask in #support\n  #now", "Ask in #support\n#now"),
        ("policies: I know C# and issue#4\n#recall: 2", "I know C# and issue#4"),
        ("policies: # none yet\nrecall: 2 #few\nmodel: a/b #cheap", ""),
        ("policies: &rules Be kind\nlistening: {instructions: *rules}", "Be kind"),
        ("policies: +4930123", "+4930123"),
    ],
)
def test_real_comments_and_quoted_text_are_read_as_meant(load, keys, policies):
    assert load(bot=f"persona: Hi\n{keys}")[1].settings.policies == policies


@pytest.mark.parametrize("key", ["owners:", "limits:\n  block:", "limits:\n  allow:"])
@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("“discord:803511”", "quotes"),
        ("forum:‘ada’", "quotes"),
        ("discord:803511,", "no comma"),
        ("forum:1, forum:2", "no comma"),
        ("discord:803511\u200b", "invisible"),
        ("discord:troll", "!whoami"),
        ("discord:troll#1234", "!whoami"),
        ("slack:Ada Lovelace", "!whoami"),
        ("slack:U0456", "!whoami"),
        ("bluesky:troll.bsky.social", "!whoami"),
        ("bluesky:*.bsky.social", "!whoami"),
        ("https://bsky.app/profile/troll", "link"),
        ("discrod:803511", "'discord'"),
        ("slak:*", "'slack'"),
        ("bsky:did:plc:abc", "'bluesky'"),
    ],
)
def test_an_account_that_would_match_nobody_is_refused(load, key, entry, said):
    assert said in refusal(load, bot=f"{CONNECTED}{key}\n  - {entry}")


def test_ids_patterns_and_free_platform_names_are_taken(load):
    accounts = ["discord:803511", "slack:T01:U04", "bluesky:did:web:a.example", "bluesky:did:*"]
    accounts += ["slack:*", "slack:T01:*", "*:42", "terminal:ada", "python:Ada L.", "web:a@b.org"]
    accounts += ["discourse:42", "stack:42", "slack-eu:ada", "forum:o'neil"]
    _, bot = load(bot=f"{CONNECTED}limits: {json.dumps({'block': accounts})}")
    assert bot.settings.limits.block == accounts


def test_made_up_ids_are_taken_only_for_a_platform_that_the_bot_is_not_on(load):
    assert load(bot="persona: Hi\nowners: [slack:ada]")[1].settings.owners == ["slack:ada"]
    assert "!whoami" in refusal(load, bot="persona: Hi\nowners: [bluesky:ada.bsky.social]")


@pytest.mark.parametrize(
    "keys",
    [
        *(f"limits:\n  daily_tokens: {n}" for n in ["200.000", "'200.000'", "${N}", "200,000"]),
        *(f"limits:\n  daily_tokens: {n}" for n in ["2.000.000", "200k", "1.234", "false"]),
        *(f"limits:\n  daily_usd: {n}" for n in ["1.500", "2,50", "$5", "true"]),
        "limits: {daily_tokens: 200,000}",
        "model: {params: {max_tokens: 4.000}}",
        "model: {params: {temperature: 0,7}}",
    ],
)
def test_an_ambiguous_number_is_refused(load, keys):
    assert "number" in refusal(load, bot=f"persona: Hi\n{keys}", env="N=200.000")


def test_plain_numbers_are_taken(load):
    limits = "limits: {daily_tokens: 200_000, daily_usd: 0.500}"
    model = "model: {price: {input: 1.875, output: 2.50}, params: {max_tokens: 4_000}}"
    _, bot = load(bot=f"persona: Hi\n{limits}\n{model}")
    assert (bot.settings.limits.daily_tokens, bot.settings.limits.daily_usd) == (200_000, 0.5)
    assert (bot.model.price.input, json.dumps(bot.model.params)) == (1.875, '{"max_tokens": 4000}')


@pytest.mark.parametrize(
    ("line", "said"),
    [(f"KEY=a{' ' * 200_000}b", "spaces in a row"), ("KEY=“a”", "curly quotes")],
    ids=["spaces", "quotes"],
)
def test_a_damaged_dot_env_value_is_refused(load, line, said):
    error = refusal(load, env=f"A=1\n{line}")
    assert ".env:2: " in error and said in error


def test_unread_files_among_the_bots_are_listed(load, tmp_path):
    config, _ = load()
    for name in ["README.md", ".DS_Store", "sage.json", "fern.yaml.txt", "_draft.yaml"]:
        (tmp_path / "bots" / name).touch()
    names = [path.name for path in config.unread_paths()]
    assert names == ["_draft.yaml", "fern.yaml.txt", "sage.json"]


def test_check_names_a_file_that_it_leaves_out(site):
    (site.folder / "bots" / "sage.json").write_text('{"persona": "I am Sage."}')
    assert "sage.json: left out" in site.run("check").stderr


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("é", "utf-8"),
        ("x ~{ab~}", "utf-8"),
        ("persona: Je suis très gentil, et j'habite à côté du café.", "cp1252"),
        ("persona: Zażółć gęślą jaźń, proszę pana.", "cp1250"),
        ("persona: 私は庭の手入れをするボットです。よろしくお願いします。", "shift_jis"),
    ],
)
def test_bytes_are_read_as_written(text, encoding):
    assert decode(text.encode(encoding)) == text
