"""The agent: turns, memory, tools and storage. It names no platform."""
