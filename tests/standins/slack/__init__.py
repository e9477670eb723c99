"""A Slack workspace on loopback: the Web API and Socket Mode, with their documented limits."""

from tests.standins.slack.server import SlackServer
from tests.standins.slack.stage import Posted, Stage

__all__ = ["Posted", "SlackServer", "Stage"]
