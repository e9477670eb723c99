"""Stories: YAML files that play people against a bot, and check what happens."""
