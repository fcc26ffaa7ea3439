"""Seeded changes to a valid input, in its structure and in its bytes.

A sample is a tree of plain values. `Encoded` marks each part that becomes bytes, and the parts around a change are
written afresh. Their lengths and checksums are then right, so the change reaches the code that reads it.
"""

import io
import json
import math
import pickle
import re
import struct
import zipfile
import zlib
from functools import cached_property

import numpy as np

# These stand for values that are too deep or too large to build. The writers of text and of pickles expand them.
NESTED = re.compile(r"<nested (\d+)>")
DOUBLING = "<doubling>"

COUNTS = [0, 1, -1, 2, 3, 255, 4096, 65_535, 2**23, 2**24, 2**28, 2**31 - 1, -(2**31), 2**32 - 1, 2**63 - 1, 10**400]
FLOATS = [0.0, -1.0, 0.5, 1e-320, 3e38, 1e308, math.inf, -math.inf, math.nan]
TEXTS = ["", " ", "0", "1e999", "lin_", "a.b", "\0", "\ud800", "é²", "9" * 5000, "-" * 400 + "1", "1+" * 400 + "1"]
OTHERS = [None, True, False, [], {}, (), b"", b"\xff", [[]], [None], {"": None}, DOUBLING]
DEPTHS = [f"<nested {depth}>" for depth in (20, 150, 600, 20_000)]
DTYPES = ["?", "u1", "i1", ">i4", "u8", "f2", "f8", "c8", "U3", "S3", "M8[s]", "V4", "O", "f4,f4"]


class Encoded:
    """A part of a sample that `write` turns into bytes, once the parts inside it have been written."""

    def __init__(self, write, value):
        self.write = write
        self.value = value

    @cached_property
    def written(self):
        return self.write(written(self.value))


def written(value):
    if isinstance(value, Encoded):
        return value.written
    if isinstance(value, dict):
        return {key: written(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(written, value))
    return value


def _children(value):
    if isinstance(value, Encoded):
        return [(None, value.value)]
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def _walk(value, path=()):
    for key, child in _children(value):
        yield (*path, key), child
        yield from _walk(child, (*path, key))


def _changed(value, path, change):
    """A copy in which `change` has been applied at `path`."""
    if not path:
        return change(value)
    key, *rest = path
    if isinstance(value, Encoded):
        return Encoded(value.write, _changed(value.value, rest, change))
    child = _changed(value[key], rest, change)
    if isinstance(value, dict):
        return value | {key: child}
    return type(value)([*value[:key], child, *value[key + 1 :]])


class Mutator:
    """Makes variants of one sample, which is a list of an input's messages or files."""

    def __init__(self, sample, rng):
        self._sample = sample
        self._rng = rng
        self._parts = dict(_walk(sample))
        self._paths = list(self._parts)
        self._encoded = [path for path, part in self._parts.items() if isinstance(part, Encoded | bytes)]

    def variant(self):
        while True:
            try:
                parts = written(self._mutated())
            except (TypeError, ValueError, LookupError, AttributeError, OverflowError, struct.error):
                continue  # The format has no way to say it.
            if all(isinstance(part, bytes) for part in parts):
                return parts

    def _mutated(self):
        rng = self._rng
        sample = self._sample
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            kind = rng.random()
            if kind < 0.1:
                sample = _changed(sample, [rng.randrange(len(sample))], self._damage)
            elif kind < 0.3:
                sample = _changed(sample, rng.choice(self._encoded), self._damage)
            else:
                sample = _changed(sample, rng.choice(self._paths), self._restructure)
        return sample

    def _damage(self, part):
        rng = self._rng
        whole = written(part)
        data = bytearray(whole.encode() if isinstance(whole, str) else whole[:])
        start = rng.randrange(len(data))
        stop = start + rng.choice([1, 1, 2, 4, 16])
        match rng.randrange(7):
            case 0 | 1:
                data[start] ^= 1 << rng.randrange(8)
            case 2:
                data[start:stop] = rng.randbytes(stop - start)
            case 3:
                data[start : start + 4] = (rng.choice(COUNTS) % 2**32).to_bytes(4, rng.choice(["little", "big"]))
            case 4:
                del data[start:stop]
            case 5:
                data[start:stop] *= rng.choice([2, 3, 500])
            case 6:
                del data[start:]
        return data.decode("latin1") if isinstance(whole, str) else type(whole)(data)

    def _restructure(self, value):
        rng = self._rng
        if rng.random() < 0.4:
            return self._retype(value)
        if isinstance(value, Encoded):
            return Encoded(value.write, self._restructure(value.value))
        if isinstance(value, np.ndarray):
            return self._change_array(value)
        if isinstance(value, dict) and value:
            return self._change_mapping(value)
        if isinstance(value, list | tuple) and value:
            place = rng.randrange(len(value))
            return value[:place] + value[place : place + 1] * rng.choice([0, 0, 0, 2, 2, 3, 70]) + value[place + 1 :]
        if isinstance(value, int):
            return rng.choice([*COUNTS, value + 1, value - 1])
        if isinstance(value, float):
            return rng.choice(FLOATS)
        if isinstance(value, str):
            return rng.choice([value, ""]) + rng.choice(TEXTS)
        return self._retype(value)

    def _retype(self, value):
        rng = self._rng
        elsewhere = self._parts[rng.choice(self._paths)]
        wrapped = [[value], [value, value], {"key": value}]
        return rng.choice(rng.choice([COUNTS, FLOATS, TEXTS, OTHERS, OTHERS, DEPTHS, wrapped, [elsewhere]]))

    def _change_mapping(self, mapping):
        rng = self._rng
        key = rng.choice(list(mapping))
        others = {name: each for name, each in mapping.items() if name != key}
        new_key = rng.choice([rng.choice(TEXTS), rng.randrange(1, 16), rng.choice(self._paths)[-1]])
        return rng.choice([others, others, others | {new_key: mapping[key]}, mapping | {new_key: mapping[key]}])

    def _change_array(self, array):
        rng = self._rng
        match rng.randrange(4):
            case 0:
                return array.astype(rng.choice(DTYPES))
            case 1:
                return rng.choice([array[:0], array[1:], array[..., :0], array[..., 1:], array.repeat(2, -1)])
            case 2:
                return rng.choice([array.ravel(), array.T, array[None], array[..., None], np.array(array.flat[0])])
        changed = array.copy()
        changed.flat[rng.randrange(array.size)] = rng.choice(FLOATS if array.dtype.kind == "f" else COUNTS)
        return changed


def _with_brackets(text, quote):
    return re.sub(quote + NESTED.pattern + quote, lambda match: "[" * int(match[1]) + "]" * int(match[1]), text)


def as_json(value):
    return _with_brackets(json.dumps(value), '"').encode()


def as_yaml(value):
    return as_json(value).replace(b"NaN", b".nan").replace(b"Infinity", b".inf")


class Code(str):
    """Python source, which needs no quotes."""

    __repr__ = str.__str__


def as_python(value):
    return _with_brackets(repr(value), "'")


def as_dict_call(arguments):
    return Code(f"dict({', '.join(f'{key}={as_python(each)}' for key, each in dict(arguments).items())})")


def as_struct(layout):
    return lambda values: struct.pack(layout, *values)


def as_png_chunk(parts):
    body = b"".join(parts)
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def as_zip(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), b"" + data, compression)
    return file.getvalue()


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def as_npy_header(header):
    text = as_python(header).encode() + b"\n"
    return np.lib.format.magic(1, 0) + struct.pack("<H", len(text)) + text


class Opcodes(bytes):
    """A part of a pickle, which leaves one value on the stack."""


def _opcodes(value):
    if isinstance(value, Opcodes):
        return value
    if isinstance(value, dict):
        items = b"".join(_opcodes(each) for pair in value.items() for each in pair)
        return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
    if isinstance(value, list | tuple):
        end = pickle.LIST if isinstance(value, list) else pickle.TUPLE
        return pickle.MARK + b"".join(map(_opcodes, value)) + end
    if isinstance(value, str) and (nested := NESTED.fullmatch(value)):
        return pickle.NONE + pickle.TUPLE1 * int(nested[1])
    if isinstance(value, str) and value == DOUBLING:  # Each pair holds the one before it twice: 2**60 values.
        return pickle.NONE + (pickle.BINPUT + b"\0" + pickle.BINGET + b"\0" + pickle.TUPLE2) * 60
    return pickle.dumps(value, 3)[2:-1]


def as_pickled_object(parts):
    name, arguments, state, items = parts
    data = b"".join(map(_opcodes, name.rpartition(".")[::2])) + pickle.STACK_GLOBAL
    data += _opcodes(arguments) + pickle.REDUCE
    if items:
        data += _opcodes(items)[1:]
    return Opcodes(data + _opcodes(state) + pickle.BUILD)


def as_pickle(value):
    return pickle.PROTO + b"\4" + _opcodes(value) + pickle.STOP
