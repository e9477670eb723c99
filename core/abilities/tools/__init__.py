"""The tools that an operator gives a bot. `core.abilities.toolbox` joins them to a turn."""
