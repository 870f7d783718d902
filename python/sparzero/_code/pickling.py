"""Pickles a class that no other process could import: one that is defined in a script, a notebook or a function.

`pickle` stores a class or a function as its name. Here those that cannot be imported are stored with their bytecode,
and with the globals that they use. So only the same version of Python can read the result. The first line of the file
is a JSON header. Pickles that share one memo follow it: the value, then each global that holds data, with its dict,
and then None.
"""

import collections
import dataclasses
import dis
import enum
import functools
import importlib
import io
import json
import linecache
import marshal
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

from sparzero._programs import users_module_path
from sparzero.errors import SparError

_FORMAT = 1
_CACHED_FUNCTION = type(functools.cache(len))
# Globals that hold no instance of a user's class. Rebuilding one may need them, in its `__new__` or its `__hash__`.
_SIMPLE = (int, float, str, types.ModuleType)
# What Python makes anew for each class.
_GENERATED = {"__dict__", "__weakref__", "_abc_impl", "__orig_bases__", "__parameters__", "__slots__"}
# `dataclasses` compares these by identity.
_SENTINELS = {
    id(getattr(dataclasses, name)): name
    for name in ("MISSING", "_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR", "_HAS_DEFAULT_FACTORY")
}


def is_importable(value: Any) -> bool:
    """Whether another process finds this class or function under its own name."""
    module = sys.modules.get(value.__module__)
    if value.__module__ == "__main__" or module is None:
        return False
    found: Any = module
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is value


def dumps(value: Any) -> bytes:
    body = io.BytesIO()
    pickler = _Pickler(body)
    try:
        pickler.dump_with_globals(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        name = getattr(value, "__name__", type(value).__name__)
        raise SparError(
            f"{name} cannot be sent to the processes that train: {error}. Move it into a file of its own, and import it"
        ) from None
    header = {
        "format": _FORMAT,
        "python": sys.implementation.cache_tag,
        "path": users_module_path(),
        # A notebook's cells are in no file, and a traceback should still show their lines.
        "lines": {file: linecache.getlines(file) for file in sorted(pickler.files)},
    }
    return json.dumps(header).encode() + b"\n" + body.getvalue()


def loads(data: bytes) -> Any:
    first_line, _, body = data.partition(b"\n")
    header = json.loads(first_line)
    if header["format"] != _FORMAT or header["python"] != sys.implementation.cache_tag:
        raise SparError(
            f"the run's code was saved under {header['python']}, and this is {sys.implementation.cache_tag}; "
            "give it again, with game= and network=, or --game and --network"
        )
    sys.path.extend(entry for entry in header["path"] if entry not in sys.path)
    for file, lines in header["lines"].items():
        linecache.cache.setdefault(file, (sum(map(len, lines)), None, lines, file))
    unpickler = pickle.Unpickler(io.BytesIO(body))
    value = unpickler.load()
    for namespace, name, global_value in iter(unpickler.load, None):
        namespace[name] = global_value
    return value


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.files: set[str] = set()
        # Functions that shared their globals must share them again.
        self._globals: dict[int, dict[str, Any]] = {}
        # Each global that is still to be written, with its dict and its name.
        self._waiting: collections.deque[tuple[dict[str, Any], str, Any]] = collections.deque()

    def dump_with_globals(self, value: Any) -> None:
        """A global may hold instances of a class whose methods use it, so it comes after that class is whole."""
        self.dump(value)
        while self._waiting:
            self.dump(self._waiting.popleft())
        self.dump(None)

    def reducer_override(self, value: Any) -> Any:
        if id(value) in _SENTINELS:
            return getattr, (dataclasses, _SENTINELS[id(value)])
        match value:
            case types.FunctionType() if not is_importable(value):
                return self._reduce_function(value)
            case type() if value.__module__ != "builtins" and not is_importable(value):
                return _reduce_class(value)
            case types.ModuleType():
                return importlib.import_module, (value.__name__,)
            case types.CodeType():
                return marshal.loads, (marshal.dumps(value),)
            case types.CellType():
                return _new_cell, (), _cell_contents(value), None, None, _set_attributes
            case types.MappingProxyType():
                return _new_mapping_proxy, (dict(value),)
            case staticmethod() | classmethod():
                return type(value), (value.__func__,)
            case property():
                return property, (value.fget, value.fset, value.fdel, value.__doc__)
            case functools.cached_property():
                return type(value), (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and not is_importable(value):
            return _new_cached_function, (value.__wrapped__, value.cache_parameters())
        return NotImplemented

    def _reduce_function(self, function: types.FunctionType) -> Any:
        """The function is made first and filled in afterwards, since what it refers to may refer to it."""
        code = function.__code__
        self.files.add(code.co_filename)
        shared = self._globals.setdefault(id(function.__globals__), {"__name__": function.__module__})
        names = set(_global_names(code))
        used = {name: value for name, value in function.__globals__.items() if name in names}
        simple = {name: value for name, value in used.items() if type(value) in _SIMPLE or callable(value)}
        self._waiting.extend((shared, name, value) for name, value in used.items() if name not in simple)
        kept = ("__defaults__", "__kwdefaults__", "__name__", "__qualname__", "__module__", "__doc__")
        attributes = {name: getattr(function, name) for name in kept} | vars(function)
        state = (_submodules(code, simple), simple, attributes)
        return _new_function, (code, shared, function.__closure__), state, None, None, _fill_function


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_code(constant)


def _global_names(code: types.CodeType) -> Iterator[str]:
    for nested in _nested_code(code):
        for instruction in dis.get_instructions(nested):
            if instruction.opname.endswith(("_GLOBAL", "LOAD_NAME")):
                yield instruction.argval


def _submodules(code: types.CodeType, used: dict[str, Any]) -> list[types.ModuleType]:
    """After `import a.b`, code that says `a.b` refers only to `a`, and needs `a.b` to have been imported too."""
    words = {word for nested in _nested_code(code) for word in nested.co_names}
    found = [value for value in used.values() if isinstance(value, types.ModuleType)]
    for package in found:
        names = (f"{package.__name__}.{word}" for word in sorted(words))
        found.extend(sys.modules[name] for name in names if sys.modules.get(name) not in (None, *found))
    return found


def _reduce_class(cls: type) -> Any:
    """The class is made empty and filled in afterwards, since its methods may refer to it."""
    attributes = {
        name: value
        for name, value in vars(cls).items()
        if name not in _GENERATED and not isinstance(value, types.MemberDescriptorType)
    }
    namespace = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    if "__slots__" in vars(cls):
        namespace["__slots__"] = vars(cls)["__slots__"]
    if issubclass(cls, enum.Enum):
        return _reduce_enum(cls, namespace)
    return _new_class, (type(cls), cls.__name__, cls.__bases__, namespace), attributes, None, None, _set_attributes


def _reduce_enum(cls: type[enum.Enum], namespace: dict[str, Any]) -> Any:
    """Its members are made from their values, and then get the attributes that any `__init__` gave them."""
    values = {name: member.value for name, member in cls.__members__.items()}
    kinds = (types.FunctionType, property, classmethod, staticmethod)
    made_anew = ("__new__", "_new_member_", "_generate_next_value_")
    methods = {name: value for name, value in vars(cls).items() if isinstance(value, kinds) and name not in made_anew}
    members = {
        name: {key: value for key, value in vars(member).items() if not key.endswith("_")}
        for name, member in cls.__members__.items()
    }
    arguments = (type(cls), cls.__name__, cls.__bases__, namespace | values)
    return _new_class, arguments, (methods, members), None, None, _fill_enum


def _cell_contents(cell: types.CellType) -> dict[str, Any]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:
        return {}


# Stored runs name the functions below in their pickles, so none of them may be renamed or moved.


def _new_cell() -> types.CellType:
    return types.CellType()


def _new_mapping_proxy(mapping: dict[Any, Any]) -> Any:
    return types.MappingProxyType(mapping)


def _new_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _new_function(code: types.CodeType, shared: dict[str, Any], closure: Any) -> types.FunctionType:
    return types.FunctionType(code, shared, closure=closure)


def _fill_function(function: types.FunctionType, state: tuple[Any, dict[str, Any], dict[str, Any]]) -> None:
    _, simple_globals, attributes = state
    function.__globals__.update(simple_globals)
    _set_attributes(function, attributes)


def _fill_enum(cls: Any, state: tuple[dict[str, Any], dict[str, dict[str, Any]]]) -> None:
    methods, members = state
    _set_attributes(cls, methods)
    for name, attributes in members.items():
        vars(cls[name]).update(attributes)


def _new_class(metaclass: type, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> type:
    def fill(body: dict[str, Any]) -> None:
        for key, value in namespace.items():
            body[key] = value

    return types.new_class(name, bases, {"metaclass": metaclass}, fill)


def _set_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)
