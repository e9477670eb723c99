"""List the abilities that every bot has. A new one is added here."""

from denizen.core.abilities.alerts import Alerts
from denizen.core.abilities.community.catching_up import CatchingUp
from denizen.core.abilities.community.forgetting import Forgetting
from denizen.core.abilities.community.people_in_view import PeopleInView
from denizen.core.abilities.events.ability import Events
from denizen.core.abilities.events.reminder_tools import Reminders
from denizen.core.abilities.events.team import Team
from denizen.core.abilities.files.ability import Files
from denizen.core.abilities.files.skills import Skills
from denizen.core.abilities.tools.client_tools import ClientTools
from denizen.core.abilities.tools.toolbox import Toolbox
from denizen.core.agent.ability import Ability
from denizen.core.bot import Bot

ABILITIES: list[type[Ability]] = [
    ClientTools,  # first, since of two tools with one name the first is offered
    PeopleInView,
    CatchingUp,
    Forgetting,
    Alerts,
    Events,
    Reminders,
    Team,
    Files,
    Skills,
    Toolbox,
]


def install_abilities(bot: Bot) -> None:
    bot.abilities = [ability(bot) for ability in ABILITIES]
