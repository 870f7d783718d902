"""The default `clone`."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from sparzero import _native

T = TypeVar("T")

_COPY_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__setattr__", "__new__")


@functools.cache
def copier_for(cls: type) -> Callable[[Any], Any]:
    """The fastest function that deeply copies an instance of the class."""
    has_slots = any(getattr(base, "__slots__", ()) for base in cls.__mro__)
    has_hooks = any(hook in vars(base) for base in cls.__mro__[:-1] for hook in _COPY_HOOKS)
    return copy.deepcopy if has_slots or has_hooks else _native.copy


def copy_position(position: T) -> T:
    cls: type = type(position)
    return copier_for(cls)(position)
