"""Bots that come from Letta, and bots that move between installations."""
