"""YAML as people save it, with the line of every key, and with limits.

Values are built straight from the parser's events. That makes the limits hold before anything is expanded,
and means that a tag can never construct an object.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import charset_normalizer
import yaml

from gambol.core.errors import InputError, nearest

MAX_BYTES = 1 << 20
MAX_VALUES = 50_000
MAX_DEPTH = 32

KeyPath: TypeAlias = tuple[str | int, ...]

# UTF-16 and UTF-32 are tried only after a BOM. cp1256 defines the five bytes that cp1252 does not, so a comment in any
# other code page can still be skipped.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1256"]
# Without a BOM, the position of the first zero byte gives the byte order (YAML 1.2, section 5.2). Left to guess
# that too, the library misread 14 of 2,500 short configs.
_ENCODINGS_BY_FIRST_ZERO = {0: ["utf_16_be", "utf_32"], 1: ["utf_16_le"]}
_NOT_TEXT = "{} is not a text file. Save the config as plain text, in UTF-8."

_INTEGER = re.compile(r"[-+]?\d[\d_]{0,40}", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d[\d_]*(\.[\d_]*)?|\.\d[\d_]*)([eE][-+]?\d+)?", re.ASCII)
_WORDS = {"": None, "~": None, "null": None, ".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}
_WORDS |= dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = _PLAIN_TAGS | {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}


class Document(NamedTuple):
    data: Any
    lines: dict[KeyPath, int]
    repeats: Sequence[str] = ()  # Where a key was given again, with the later value taken.


def read_yaml(path: Path, *, repeats: bool = False) -> Document:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        match = nearest(path.name, (sibling.name for sibling in path.parent.glob("*.y*ml*")))
        hint = f"Did you mean {path.with_name(match)}?" if match else f"The working directory is {Path.cwd()}."
        raise InputError(f"There is no config file {path}. {hint}") from None
    except OSError as error:
        if (path / "configuration.yaml").exists():
            raise InputError(
                f"{path} is a run, not a config. To go on with it, use --resume --run-id {path.name}."
            ) from None
        raise InputError(f"Cannot read the config {path}: {error.strerror}. Give a YAML file.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 MiB for a config. Is it the right file?")
    return parse_yaml(_decode(raw, path), str(path), repeats=repeats)


def _decode(raw: bytes, path: Path) -> str:
    encodings = _ENCODINGS_BY_FIRST_ZERO.get(raw.find(0), _ENCODINGS)
    # A config is too short for statistics. With no sample to score, the first encoding that fits is taken.
    decoded = charset_normalizer.from_bytes(
        raw, cp_isolation=encodings, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if decoded is None:
        raise InputError(_NOT_TEXT.format(path))
    # Text pasted from a web page is indented with no-break spaces.
    return re.sub("(?m)^[ \xa0]+|(?<=:)\xa0", lambda match: " " * len(match[0]), str(decoded))


def parse_yaml(text: str, source: str, *, repeats: bool = False) -> Document:
    """Without `repeats`, a key that is given twice is an error."""
    try:
        document = _Builder(text, source).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cure = _cure("".join(text.splitlines()[line : line + 1]))
        raise InputError(f"{source}, line {line + 1}: not valid YAML ({error.problem}). {cure}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(_NOT_TEXT.format(source)) from None
    if not repeats:
        require_no_repeats(document.repeats)
    return document


def _cure(line: str) -> str:
    if "\t" in line:
        return "Indent with spaces, not tabs."
    if line.startswith("```"):
        return "Remove the ``` lines, which are Markdown's."
    if "\xa0" in line:
        return "It has a no-break space, as text from a web page may. Type its spaces again."
    return "Check the indentation, colons and quotes there."


def require_no_repeats(repeats: Sequence[str]) -> None:
    if repeats:
        raise InputError(f"{repeats[0]}. Keep one of them.")


def dump_yaml(data: Any) -> str:
    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            # PyYAML does not know that we read 1e5 as a number, and only double quotes keep an odd line break.
            style = None
            if not text.isprintable():
                style = '"'
            elif parse_scalar(text) != text:
                style = "'"
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

        def represent_items(self, items: list[Any]) -> yaml.Node:
            flat = not any(isinstance(item, dict | list) for item in items)
            return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=flat)

    Dumper.add_representer(str, Dumper.represent_text)
    Dumper.add_representer(list, Dumper.represent_items)
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def parse_scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    return _WORDS.get(text.lower(), text)


class _Builder:
    def __init__(self, text: str, source: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._source = source
        self._values = 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # The value, its size and its depth.
        self._deepest = 0
        self._lines: dict[KeyPath, int] = {}
        self._repeats: list[str] = []

    def document(self) -> Document:
        data = None
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            value = self._value(next(self._events), ())
            if value is None:
                continue
            if data is not None:
                raise self._error(event, "a second document starts here. Remove the '---' or split the file")
            data = value
        return Document(data, self._lines, self._repeats)

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._source}, line {event.start_mark.line + 1}: {problem}.")

    def _events_until(self, end: type[yaml.Event]) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, end):
                return
            yield event

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if self._values > MAX_VALUES:
            raise self._error(event, f"with aliases expanded, this passes the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested deeper than the limit of {MAX_DEPTH} levels")

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} needs a complete &{event.anchor} above it")
            value, size, depth = self._anchors[str(event.anchor)]
            self._count(event, size, len(path) + depth)
            return value
        if event.tag not in _KNOWN_TAGS:
            raise self._error(event, f"the tag {event.tag} is not supported. Write a plain value")
        values_before = self._values
        outer_depth = self._deepest
        self._deepest = 0
        self._count(event, 1, len(path))
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            for item in self._events_until(yaml.SequenceEndEvent):
                self._lines[(*path, len(value))] = item.start_mark.line + 1
                value.append(self._value(item, (*path, len(value))))
        elif event.implicit[0] or event.tag in _PLAIN_TAGS:
            value = parse_scalar(event.value)
        else:
            value = event.value
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - values_before, self._deepest - len(path))
        self._deepest = max(self._deepest, outer_depth)
        return value

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._events_until(yaml.MappingEndEvent):
            if not hasattr(event, "value"):
                raise self._error(event, "a key must be plain text")
            key = event.value
            if key in own:
                first = self._lines[(*path, key)]
                place = f"{self._source}, line {event.start_mark.line + 1}"
                self._repeats.append(f"{place}: duplicate key {key!r}, first given on line {first}")
            self._lines[(*path, key)] = event.start_mark.line + 1
            value = self._value(next(self._events), (*path, key))
            if key != "<<":
                own[key] = value
                continue
            parents = value if isinstance(value, list) else [value]
            for parent in parents:
                if not isinstance(parent, dict):
                    raise self._error(event, "'<<' must be followed by a mapping, such as an alias of one")
                inherited = parent | inherited
        return inherited | own
