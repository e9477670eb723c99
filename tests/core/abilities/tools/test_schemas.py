import pytest
from jsonschema import Draft202012Validator

from denizen.config.bot import BotSettings
from denizen.config.tools import McpSettings, ToolSettings
from denizen.core.abilities.tools.schemas import Unusable, portable
from denizen.core.abilities.tools.settings import shown_name
from denizen.core.agent.tools import Tool

TEXT, ANY_LIST = {"type": "string"}, {"type": "array", "items": {}}
SERVER = {"command": "npx", "args": ["-y", "shop", "--api-key", "abc"], "env": {"KEY": "hunter2"}}


def shown(schema, window=8000):
    async def run(arguments, _):
        return arguments

    return portable(Tool("t", "", schema, run), window)


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        ({"type": "array"}, ANY_LIST),
        ({"type": "array", "items": True}, ANY_LIST),
        ({"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}),
        ({"oneOf": [{"type": "array"}, TEXT]}, {"anyOf": [ANY_LIST, TEXT]}),
        ({"additionalProperties": {"type": "array"}}, {"additionalProperties": ANY_LIST}),
        ({"type": "array", "prefixItems": [TEXT]}, {"type": "array", "items": TEXT}),
        ({"type": "array", "items": [TEXT, {}]}, {"type": "array", "items": {"anyOf": [TEXT, {}]}}),
        ({"$ref": "#/$defs/name"}, TEXT),
        ({"allOf": [{"$ref": "#/$defs/name"}]}, TEXT),
        ({"$ref": "#/$defs/tree"}, {"type": "array", "items": {}}),
        ({"$ref": "#/$defs/missing"}, {}),
        ({"$ref": "https://a.test/schema"}, {}),
        ({**TEXT, "required": True, "description": None, "enum": []}, TEXT),
        ({**TEXT, "pattern": r"\p{L}+"}, TEXT),
        ({"type": "any", "minimum": 0, "exclusiveMinimum": True}, {"minimum": 0}),
        (True, {}),
    ],
)
def test_a_parameter_that_a_provider_would_refuse_is_mended(given, mended):
    definitions = {"name": TEXT, "tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}
    schema = {"properties": {"x": given}, "required": ["x", "gone"], "$defs": definitions}
    parameters = shown(schema).parameters
    assert parameters == {"type": "object", "properties": {"x": mended}, "required": ["x"]}
    Draft202012Validator.check_schema(parameters)


def test_a_choice_at_the_top_becomes_one_object():
    options = [{"properties": {name: TEXT}, "required": [name]} for name in ("path", "url")]
    parameters = shown({"oneOf": options, "not": {}}).parameters
    assert parameters == {"type": "object", "properties": {"path": TEXT, "url": TEXT}}


async def test_a_renamed_parameter_reaches_the_tool_under_its_own_name():
    tool = shown({"properties": {"filter[id]": TEXT}, "required": ["filter[id]"]})
    assert list(tool.parameters["properties"]) == tool.parameters["required"] == ["filter_id_"]
    assert await tool.run({"filter_id_": "7"}, None) == {"filter[id]": "7"}
    assert shown_name(ToolSettings(use="x"), "3d.render") == "_3d_render"


def test_a_schema_that_cannot_be_mended_says_why():
    deep = TEXT
    for _ in range(40):
        deep = {"properties": {"x": deep}}
    long = {"properties": {"x": {"description": "word " * 5000}}}
    clash = {"properties": {"a[": TEXT, "a]": TEXT}}
    for schema, reason in [(deep, "nested"), (long, "context_window"), (clash, "differ only")]:
        with pytest.raises(Unusable, match=reason):
            shown(schema)


def test_a_server_is_taken_in_the_form_that_readmes_show():
    assert McpSettings(**SERVER, type="stdio").command == ["npx", "-y", "shop", "--api-key", "abc"]
    assert McpSettings(type="http", serverUrl="https://a.test/mcp").url


@pytest.mark.parametrize(
    "keys",
    [
        {"mcpServers": {"shop": SERVER}},
        {"tools": {"mcpServers": {"shop": SERVER}}},
        {"tools": [{"mcpServers": {"shop": SERVER}}]},
        {"tools": [{"mcp": {"shop": SERVER}, "only": ["price"]}]},
        {"tools": [{"shop": SERVER}]},
        {"tools": [SERVER]},
    ],
)
def test_a_pasted_block_is_shown_rewritten_without_its_secrets(keys):
    with pytest.raises(ValueError) as caught:
        BotSettings(persona="I am Moss.", **keys)
    command = '"command": ["npx", "-y", "shop", "--api-key", "..."]'
    assert f'- mcp: {{{command}, "env": {{"KEY": "${{KEY}}"}}}}\n    only:' in str(caught.value)
