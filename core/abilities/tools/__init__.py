"""The tools that an operator gives a bot. `toolbox` joins them to a turn."""
