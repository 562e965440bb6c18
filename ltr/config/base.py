"""What all sections of the config share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from ltr.errors import suggestion


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if not cls._takes(key):
                context = {"key": key, "hint": suggestion(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", "no such setting. {hint}", context)
        return {} if values is None else values

    @classmethod
    def _takes(cls, key: str) -> bool:
        return key in cls.model_fields or cls.model_config.get("extra") == "allow"


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_listed)
File = Annotated[Path, AfterValidator(Path.expanduser)]
Paths = Annotated[list[File], OneOrMore]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Auto = Literal["auto"]


def with_auto_as[AnySection: Section](section: AnySection, values: dict[str, Any]) -> AnySection:
    """A copy that takes these values for the keys that are `auto`."""
    resolved = {key: values[key] for key, value in section if value == "auto" and key in values}
    return section.model_copy(update=resolved)


def guess_type(value: Any) -> Any:
    """The YAML loader leaves scalars as text, and here no field gives their type."""
    if isinstance(value, list):
        return [guess_type(item) for item in value]
    if isinstance(value, dict):
        return {key: guess_type(item) for key, item in value.items()}
    for number in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(str(value).lower(), value)
