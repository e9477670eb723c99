from denizen.core.agent.ability import Ability


class Skills(Ability):
    pass
