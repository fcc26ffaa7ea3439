"""The kinds of value that settings take."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """A group of settings: closed to unknown keys, and fixed once read."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Before 2.14, pydantic cannot dump a section whose class has only ever been unpickled in this process."""
        type(self).model_rebuild()
        super().__setstate__(state)


def setting(default: Any, description: str) -> Any:
    """Declare a field of a `Settings` class.

    Args:
        default: its value where a config does not give one.
        description: what it means, in a sentence or two.
    """
    return Field(default, description=description)


def merged(base: Any, update: Any) -> Any:
    """`update` laid over `base`, section by section."""
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return base | {key: merged(base.get(key), value) for key, value in update.items()}


def _numeric(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if not isinstance(value, str):
        return value
    from gambol.config.yaml_reader import parse_scalar  # Slow to import, and `gambol.load` reads no YAML.

    return parse_scalar(value)  # Quoted numbers are numbers too.


_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\xb9\xb2\xb3]) *(\..*)?")


def file_name(text: str) -> str:
    """The nearest name that is a single file or folder on every system."""
    name = _UNSAFE.sub("_", text).strip().rstrip(". ")[:100] or "_"
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def _folder_path(text: str) -> str:
    if any(part != file_name(part) for part in text.replace("\\", "/").split("/")):
        raise ValueError(f"must be usable as a folder name on every system, as {file_name(text)!r} is")
    return text


def _printable(text: str) -> str:
    if not text.strip() or re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", text):
        raise ValueError("must be a path. Within double quotes a backslash is an escape, so use / or single quotes")
    return text


_AMOUNT = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*")
_SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def seconds_of(duration: str) -> float:
    text = duration.strip().lower()
    if not text or _AMOUNT.sub("", text):
        raise ValueError("must be a time with its unit, such as 90s, 20m or 1h30m")
    return sum(float(amount) * _SECONDS_IN[unit[0]] for amount, unit in _AMOUNT.findall(text))


def _duration(text: str) -> str:
    if seconds_of(text) <= 0:
        raise ValueError("must be longer than 0")
    return text


_Numeric = BeforeValidator(_numeric)
Integer = Annotated[int, Field(gt=-(2**63), lt=2**63), _Numeric]
Count = Annotated[int, Field(ge=1, lt=2**63), _Numeric]
Natural = Annotated[int, Field(ge=0, lt=2**63), _Numeric]
Width = Annotated[int, Field(ge=1, le=16_384), _Numeric]
Copies = Annotated[int, Field(ge=1, le=65_536), _Numeric]
Number = Annotated[float, _Numeric]
Positive = Annotated[float, Field(gt=0), _Numeric]
NonNegative = Annotated[float, Field(ge=0), _Numeric]
Fraction = Annotated[float, Field(ge=0, le=1), _Numeric]
Decay = Annotated[float, Field(ge=0, lt=1), _Numeric]
Layers = Annotated[tuple[Width, ...], Field(max_length=64)]
RunId = Annotated[str, AfterValidator(_folder_path)]
FolderPath = Annotated[str, AfterValidator(_printable)]
Duration = Annotated[str, Field(max_length=100), AfterValidator(_duration)]
# For a section that may be absent: `true` stands for its defaults.
Switch = BeforeValidator(lambda value: {} if value is True else None if value is False else value)
