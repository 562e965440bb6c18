"""From a YAML file and `--set` overrides to a Config, with errors that name the line."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ltr.config.base import Section
from ltr.config.sections import Config
from ltr.errors import InputError
from ltr.files import read_text

Settings = dict[str, Any]
Overrides = Sequence[str]  # Each is `KEY=VALUE`.


class _Mapping(dict[Any, Any]):
    """A YAML mapping that knows where each key was written."""

    def __init__(self, *values: Any) -> None:
        super().__init__(*values)
        self.places: dict[Any, str] = dict(getattr(values[0], "places", {})) if values else {}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to type, so `1e-3` is a number and a column `no` is a name."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_placed(self, node: yaml.MappingNode) -> _Mapping:
        places = {}
        for key, _ in node.value:
            place = f"{self.name}:{key.start_mark.line + 1}"
            if str(key.value) in places:
                raise InputError(f"{place}: {key.value!r} is set twice. Keep one.")
            places[str(key.value)] = place
        mapping = _Mapping(self.construct_mapping(node, deep=True))
        mapping.places = places
        return mapping


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_placed)


def parse_yaml(text: str, name: str) -> Any:
    try:
        loader = _Loader(text)
        loader.name = name
        return loader.get_single_data()
    except yaml.YAMLError as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        cause = f"not valid YAML: {getattr(error, 'problem', 'it is not text')}"
        raise InputError(f"{name}:{line}: {cause}. Check brackets and quotes; indent with spaces.") from None


def read_settings(path: Path) -> Settings:
    settings = parse_yaml(read_text(path), str(path)) or _Mapping()
    if not isinstance(settings, dict):
        raise InputError(f"{path}:1: expected `key: value` lines, with a space after each colon.")
    return settings


def load_config(path: Path | None = None, overrides: Overrides = (), base: Settings | None = None) -> Config:
    """The file, or else `base`, under `KEY=VALUE` overrides. The file's paths start at its folder."""
    settings = read_settings(path) if path else base or {}
    overridden = set()
    for override in overrides:
        key, equals, value = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"--set {override}: expected KEY=VALUE, such as train.lr=0.001.")
        settings = with_setting(settings, key, parse_yaml(value, f"--set {key}"), "--set")
        overridden.add(key)

    def anchor(key: str, file: Path) -> Path:
        typed = key in overridden or key.partition(".")[0] in overridden
        return file if typed or path is None else path.parent / file

    return _map_paths(validate(settings), anchor)


def with_setting(settings: Any, key: str, value: Any, place: str) -> Any:
    """A copy in which the dotted key has the value."""
    head, _, rest = key.partition(".")
    if isinstance(settings, str):  # `loss: focal` is short for `loss: {name: focal}`.
        settings = {"name": settings}
    if isinstance(settings, list) and settings:  # A mix of losses, whose first holds the settings.
        return [with_setting(settings[0], key, value, place), *settings[1:]]
    copy = _Mapping(settings if isinstance(settings, dict) else {})
    copy[head] = with_setting(copy.get(head), rest, value, place) if rest else value
    if not rest or head not in copy.places:
        copy.places[head] = place
    return copy


def validate(settings: Settings) -> Config:
    try:
        # A named loss imports torch, which an error in another section should not wait for.
        Config.model_validate(settings | {"loss": None})
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(_describe(error, settings)) from None


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def with_absolute_paths(config: Config) -> Config:
    """So that a stored config runs from any folder."""
    return _map_paths(config, lambda key, path: path.resolve())


def flattened(settings: Settings, prefix: str = "") -> Settings:
    """Values under their dotted keys."""
    flat: Settings = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def differences(one: Config, other: Config) -> dict[str, tuple[Any, Any]]:
    left, right = (flattened(config.model_dump(mode="json")) for config in (one, other))
    pairs = {key: (left.get(key), right.get(key)) for key in left | right}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _map_paths[AnySection: Section](
    section: AnySection, change: Callable[[str, Path], Path], prefix: str = ""
) -> AnySection:
    changes: Settings = {}
    for name in section.model_fields_set:
        key, value = prefix + name, getattr(section, name)
        if isinstance(value, Section):
            changes[name] = _map_paths(value, change, f"{key}.")
        elif isinstance(value, Path):
            changes[name] = change(key, value)
        elif isinstance(value, list) and value and isinstance(value[0], Path):
            changes[name] = [change(key, path) for path in value]
        elif key == "model.pretrained":  # A name that is no folder is the Hub's.
            folders = [change(key, Path(each).expanduser()) for each in value]
            changes[name] = [
                str(folder) if folder.is_dir() else each for folder, each in zip(folders, value, strict=True)
            ]
    return section.model_copy(update=changes)


def _describe(error: ValidationError, settings: Settings) -> str:
    first = error.errors()[0]
    steps = [*first["loc"], first.get("ctx", {}).get("key", "")]
    place, keys, value = "config", [], settings
    for step in steps:  # pydantic's path also names members of unions, which the user never wrote.
        if isinstance(value, dict) and step in value:
            place = getattr(value, "places", {}).get(step, place)
            keys.append(str(step))
            value = value[step]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        elif isinstance(value, list) and step and value and keys[0] == "loss":  # In a mix of losses.
            keys.append(str(step))
            value = value[1:] if step == "plus" else first["input"]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "model_attributes_type"):
        message = "Input should be `key: value` settings"
    if first["type"] not in ("unknown_key", "value_error"):
        given = "" if isinstance(value, dict | list) else f", not {'null' if value is None else repr(value)}"
        message = f"{message.removeprefix('Input ')}{given}."
    return ": ".join(filter(None, [place, ".".join(keys), message]))
