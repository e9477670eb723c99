"""The base of every part of the operator's YAML."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Refuses unknown keys. A field's docstring is its description in the schema and the docs."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,  # YAML reads an unquoted snowflake as a number
        hide_input_in_errors=True,
    )
