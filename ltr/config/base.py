"""What all sections of the config share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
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
            if key not in cls.model_fields:
                hint = suggestion(str(key), cls.model_fields)
                raise PydanticCustomError(
                    "unknown_key", "no such setting. {hint}", {"key": key, "hint": hint}
                )
        return {} if values is None else values


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_listed)
Paths = Annotated[list[Annotated[Path, AfterValidator(Path.expanduser)]], OneOrMore]
