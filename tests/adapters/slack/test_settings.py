import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from denizen.adapters.slack import Slack
from tests.standins.slack import Stage


def test_rooms_and_people_are_named_by_id():
    tokens = {"bot_token": "b", "app_token": "a"}
    assert Slack(**tokens, staff=["T1:U1", "S2"]).staff == ["U1", "S2"]
    with pytest.raises(ValidationError, match="not a name"):
        Slack(**tokens, listen=["#help"])


def test_setup_writes_a_manifest_and_keeps_an_edited_one(tmp_path):
    steps = Slack.setup("Old Moss: 2", tmp_path, {})
    path = tmp_path / "slack-manifest.yaml"
    manifest = YAML(typ="safe").load(path)
    assert str(path) in steps
    assert all(variable.strip("${}") in steps for variable in Slack.example().values())
    assert manifest["features"]["bot_user"]["display_name"] == "old-moss-2"
    assert manifest["settings"]["socket_mode_enabled"]
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == Stage().scopes | {"assistant:write"}
    assert "Old Moss" in manifest["features"]["agent_view"]["agent_description"]
    assert "reaction_added" in manifest["settings"]["event_subscriptions"]["bot_events"]
    path.write_text(edited := f"{path.read_text()}# mine")
    assert str(path) in Slack.setup("Old Moss: 2", tmp_path, {})
    assert "slack-manifest-quill.yaml" in Slack.setup("quill", tmp_path, {})
    assert path.read_text() == edited
