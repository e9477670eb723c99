"""The keys that give a bot tools."""

from pydantic import Field

from denizen.config.section import Section


class ToolKeys(Section):
    tools: list[str] = Field(default_factory=list)
    """Python files, relative to `denizen.yaml`, and built-in tools by name."""
