from denizen.core.agent.ability import Ability


class Files(Ability):
    pass
