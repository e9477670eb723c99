from denizen.core.agent.ability import Ability


class Toolbox(Ability):
    pass
