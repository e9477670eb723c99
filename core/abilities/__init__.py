"""What a bot can do besides remember. Each is an `Ability`, listed in `registry`."""
