"""A sub-package for each surface that a bot can be reached on."""
