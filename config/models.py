"""Settings for chat models and embedders."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, SecretStr

from denizen.config.section import Section, short_for

Url = Annotated[str, Field(pattern=r"^https?://\S+$")]
CONNECTION_KEYS = {"api_base", "api_key", "context_window", "timeout", "retries", "concurrency"}


class Price(Section):
    input: float = Field(ge=0)
    """US dollars for a million prompt tokens."""
    output: float = Field(ge=0)
    """US dollars for a million completion tokens."""


class SingleModel(Section):
    name: str = "auto"
    """Any litellm name, or `local/` and a Hugging Face name. `auto` picks what is at hand."""
    api_base: Url | None = None
    """The server's address, if it is not the provider's own."""
    api_key: SecretStr | None = None
    """The key, if it is not in the provider's usual environment variable."""
    context_window: int | None = Field(default=None, ge=1000)
    """The most tokens that a prompt may use. By default the model's own limit, up to 32,000."""
    tools: bool | None = None
    """Whether the model can call tools. By default what `check --online` found, or is known."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for one answer. By default 120, and up to 1,800 on a server of your own."""
    concurrency: int | None = Field(default=None, ge=1)
    """Calls that the server runs at once. By default 1 for Ollama, llama.cpp and LM Studio."""
    retries: int = Field(default=2, ge=0, le=10)
    """Further tries, with backoff, before the next fallback is asked."""
    price: Price | None = None
    """What the model costs, for one whose price litellm does not know."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to litellm as they are: `temperature`, `reasoning_effort`, `max_tokens` and so on."""

    def over(self, default: "SingleModel") -> Self:
        """Fill unset keys from a default. A key never travels to another provider or server."""
        same_server = self.api_base in (None, default.api_base)
        if "name" not in self.model_fields_set:
            shared = set(type(self).model_fields) - (set() if same_server else {"api_key"})
        elif same_server and self.name.split("/")[0] == default.name.split("/")[0]:
            shared = CONNECTION_KEYS
        else:
            shared = set()
        inherited = (shared & default.model_fields_set) - self.model_fields_set
        return self.model_copy(update={key: getattr(default, key) for key in inherited})


class ModelSettings(SingleModel):
    fallbacks: list[Annotated[SingleModel, short_for("name", SingleModel)]] = Field(
        default_factory=list
    )
    """Models to try, in order, when this one fails."""

    @property
    def chain(self) -> list[SingleModel]:
        return [self, *(fallback.over(self) for fallback in self.fallbacks)]


class EmbedderSettings(Section):
    name: str = "intfloat/e5-small-v2"
    """A sentence-transformers name or folder, a litellm name, or `multilingual`."""
    provider: Literal["sentence-transformers", "litellm"] | None = None
    """What runs it. By default litellm when there is an `api_base` or `api_key`."""
    api_base: Url | None = None
    """The server's address, for a litellm embedder."""
    api_key: SecretStr | None = None
    """The key, for a litellm embedder."""
    query_prefix: str | None = None
    """Put before each query. By default what the model's family expects."""
    passage_prefix: str | None = None
    """Put before each stored text. By default what the model's family expects."""


ModelOrName = Annotated[ModelSettings, short_for("name", ModelSettings)]
EmbedderOrName = Annotated[EmbedderSettings, short_for("name", EmbedderSettings)]
