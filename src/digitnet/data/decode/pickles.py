"""Pickles of NumPy arrays, opened without running any code from them.

Loading only records the calls that the file asks for. A second pass builds each array from its bytes.
"""

import io
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import IO, Any, NoReturn

import numpy as np

from digitnet.data.limits import check_bytes
from digitnet.errors import DigitnetError
from digitnet.language import msg

MAX_INSTRUCTIONS = 5_000_000  # an array takes about 20, whatever its size; a number in a list takes one
MAX_DEPTH = 40

_NAMES = {
    *("numpy.ndarray", "numpy.dtype", "collections.OrderedDict", "_codecs.encode"),
    *("builtins.bytes", "__builtin__.bytes"),
    *(
        f"numpy.{core}.{function}"
        for core in ("core", "_core")  # NumPy 1 and 2
        for function in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    ),
}


def read_pickle(source: bytes | IO[bytes], name: str) -> object:
    """Nested dicts, lists and tuples of arrays, numbers, text and None. Bytes become text."""
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    # A file's own `read` would set aside as many bytes as the pickle claims.
    bounded = SimpleNamespace(read=lambda count: stream.read(min(count, size)), readline=stream.readline)
    try:
        return _Builder(name, size).build(_Recorder(bounded, name).load())[0]
    except DigitnetError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise DigitnetError(
            msg("{name} is a damaged or incomplete pickle. Copy or save it again.", name=name)
        ) from error


@dataclass(eq=False, repr=False, slots=True)
class _Call:
    """Stands in for a function that the file names, and for the result of calling it."""

    function: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)

    def __call__(self, *arguments: object) -> "_Call":
        if len(arguments) > 5:
            raise TypeError("too many arguments")
        return _Call(self.function, arguments)


class _Recorder(pickle._Unpickler):
    """The loader that is written in Python. The one in C allocates whatever size a file claims."""

    stack: list[Any]
    read: Callable[[int], bytes]
    pop_mark: Callable[[], list[Any]]

    def __init__(self, stream: Any, name: str) -> None:
        super().__init__(stream, encoding="bytes")
        self.name, self.instructions = name, 0
        self.dispatch = self  # type: ignore[misc, assignment]
        self.replaced: dict[bytes, Callable[[Any], object]] = {
            pickle.BUILD: lambda _: self._set_state(self.stack.pop()),
            pickle.BYTEARRAY8: lambda _: self.stack.append(self.read(int.from_bytes(self.read(8), "little"))),
            pickle.SETITEM: lambda _: self._set_items([self.stack.pop(-2), self.stack.pop()]),
            pickle.SETITEMS: lambda _: self._set_items(self.pop_mark()),
            pickle.DICT: lambda _: self._new_dict(self.pop_mark()),
            pickle.EMPTY_SET: lambda _: _refuse(name, "set"),
            pickle.FROZENSET: lambda _: _refuse(name, "frozenset"),
            # These would reach objects that the program has registered with copyreg.
            **dict.fromkeys((pickle.EXT1, pickle.EXT2, pickle.EXT4), lambda _: _refuse(name, "copyreg")),
        }

    def __getitem__(self, opcode: int) -> Callable[[Any], object]:
        """The loader looks up each instruction here."""
        self.instructions += 1
        if self.instructions > MAX_INSTRUCTIONS:
            raise DigitnetError(
                msg(
                    "{name} has over {limit:,} separate items, which is the limit for a pickle. "
                    "Save NumPy arrays instead of lists.",
                    name=self.name,
                    limit=MAX_INSTRUCTIONS,
                )
            )
        return self.replaced.get(opcode.to_bytes()) or pickle._Unpickler.dispatch[opcode]

    def find_class(self, module: str, name: str) -> _Call:
        if f"{module}.{name}" not in _NAMES:
            _refuse(self.name, f"{module}.{name}")
        return _Call(name)

    def _set_state(self, state: object) -> None:
        self.stack[-1].state = state  # only a _Call accepts it

    def _new_dict(self, items: list[Any]) -> None:
        self.stack.append({})
        self._set_items(items)

    def _set_items(self, items: list[Any]) -> None:
        target = self.stack[-1].items if isinstance(self.stack[-1], _Call) else self.stack[-1]
        for key, value in zip(items[::2], items[1::2], strict=True):
            target[_checked_key(self.name, key)] = value


class _Builder:
    def __init__(self, name: str, file_size: int) -> None:
        self.name, self.file_size = name, file_size
        self.built: dict[int, tuple[Any, int]] = {}

    def build(self, node: object, depth: int = 0) -> tuple[Any, int]:
        """The value, and its size in bytes. A shared part counts each time, as the caller meets it."""
        if node is None or isinstance(node, int | float):
            return node, 8
        if depth > MAX_DEPTH:
            raise DigitnetError(
                msg("{name} is nested over {limit} levels deep.", name=self.name, limit=MAX_DEPTH)
            )
        if id(node) not in self.built:
            self.built[id(node)] = self._new(node, depth + 1)
        return self.built[id(node)]

    def _new(self, node: object, depth: int) -> tuple[Any, int]:
        match node:
            case str():
                return node, len(node) + 8
            case bytes() | _Call("encode" | "bytes"):
                content = _bytes(node)
                return content.decode(errors="backslashreplace"), len(content) + 8
            case list() | tuple():
                values, size = self._each(node, depth)
                return type(node)(values), size
            case dict() | _Call("OrderedDict"):
                # Python 2 gives an OrderedDict its items as an argument.
                pairs = node.items() if isinstance(node, dict) else [*node.items.items(), *_first(node)]
                parts, size = self._each([part for key, value in pairs for part in (key, value)], depth)
                keys = (_checked_key(self.name, key) for key in parts[::2])
                return dict(zip(keys, parts[1::2], strict=True)), size
            case _Call("_reconstruct", _, (*_, shape, dtype, fortran, content)):
                array = self._array(content, dtype).reshape(shape, order="F" if fortran else "C")
            case _Call("_frombuffer", (content, dtype, shape, order)):
                array = self._array(content, dtype).reshape(shape, order=order)
            case _Call("_frombuffer", (content, dtype, shape, "K", axes)):
                array = self._array(content, dtype).reshape(shape).transpose(axes)
            case _Call("scalar", (dtype, content)):
                array = self._array(content, dtype)
                return array.item(), array.nbytes + 8
            case _:
                _refuse(self.name, node.function if isinstance(node, _Call) else type(node).__name__)
        return array, array.nbytes + 8

    def _each(self, nodes: list[Any] | tuple[Any, ...], depth: int) -> tuple[list[Any], int]:
        values, total = [], 8
        for node in nodes:
            value, size = self.build(node, depth)
            values.append(value)
            total += size
            check_bytes(self.name, total, self.file_size)
        return values, total

    def _array(self, content: object, dtype: _Call) -> np.ndarray[Any, Any]:
        code, byte_order = (
            text.decode() if isinstance(text, bytes) else text for text in (_first(dtype), dtype.state[1])
        )
        if not re.fullmatch(r"[<>|=][buifSU]\d+", byte_order + code):
            raise DigitnetError(
                msg(
                    "{name} holds an array of objects or of other special values (type {code!r}). "
                    "Save it again as numbers or text, for example with array.astype(float).",
                    name=self.name,
                    code=code[:20],
                )
            )
        values = np.frombuffer(_bytes(content), byte_order + code)
        return values.astype(values.dtype.newbyteorder("="), copy=False)


def _first(call: _Call) -> Any:
    return call.arguments[0] if call.arguments else ()


def _bytes(node: object) -> bytes:
    """Before protocol 3, Python 3 writes bytes as a call that encodes text."""
    match node:
        case bytes():
            return node
        case _Call("encode", (str(text), "latin1")):
            return text.encode("latin1")
        case _Call("bytes", ()):
            return b""
    raise TypeError("bytes were expected")


def _checked_key(name: str, key: object) -> object:
    """Hashing nested tuples could take for ever."""
    if not (key is None or isinstance(key, str | bytes | int | float | _Call)):
        raise DigitnetError(msg("{name} has a dictionary whose keys are not text or numbers.", name=name))
    return key


def _refuse(name: str, what: str) -> NoReturn:
    raise DigitnetError(
        msg(
            "{name} is a pickle that needs {what!r}. Only NumPy arrays, numbers, text, lists and "
            "dictionaries are read from a pickle, because anything else could run code. "
            "Save the arrays with numpy.savez.",
            name=name,
            what=what[:100],
        )
    )
