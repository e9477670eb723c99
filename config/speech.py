"""Settings for the model that turns voice notes into text."""

from typing import Annotated

from pydantic import Field, SecretStr

from denizen.config.models import Url
from denizen.config.section import Section, short_for


class TranscriberSettings(Section):
    name: str = "local/openai/whisper-base"
    """A litellm transcription model, or `local/` and a Whisper model on Hugging Face."""
    api_base: Url | None = None
    """The server's address, if it is not the provider's own."""
    api_key: SecretStr | None = None
    """The key, if it is not in the provider's usual environment variable."""
    language: str | None = Field(default=None, pattern=r"^[a-z]{2,3}$")
    """The language spoken, as a code such as `en`. By default it is detected."""
    longest_seconds: int = Field(default=300, ge=1, le=750)
    """A longer recording is named as too long, and is not transcribed."""


TranscriberOrName = Annotated[TranscriberSettings, short_for("name", TranscriberSettings)]
