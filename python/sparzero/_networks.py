"""The users' modules that this process has been given, by the names that models and configs call them."""

import importlib
from pathlib import Path
from typing import Any

from sparzero._code import remembered
from sparzero._code.source import Source
from sparzero.errors import SparError

NetworkLike = type | str | Any
"""A subclass of `torch.nn.Module`, an instance of one, or "FILE.py:CLASS"."""

# Classes or instances, the newest last. A notebook may define several of one name.
_known: dict[str, list[Any]] = {}
_sources: dict[str, Source] = {}


def require_torch() -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError:
        raise SparError("this needs PyTorch, which is not installed; run `pip install torch`") from None


def add(network: NetworkLike) -> str:
    """Takes a network that the user has given, and returns its name. This runs the user's code."""
    if isinstance(network, str):
        return _add_source(Source.parse(network))
    cls = network if isinstance(network, type) else type(network)
    if not issubclass(cls, require_torch().nn.Module):
        raise SparError(f"a network is a torch.nn.Module, and {network!r:.80} is not")
    versions = [known for known in _known.get(cls.__name__, []) if known is not network]
    _known[cls.__name__] = [*versions, network]
    return cls.__name__


def _add_source(source: Source) -> str:
    if source.options:
        raise SparError(f"a network takes no options, so {source.options!r} cannot follow it; make a subclass")
    require_torch()
    network = source.load()
    if isinstance(network, str):
        raise SparError(f"a network is a torch.nn.Module, and {source.attribute} is a string")
    name = add(network)
    _sources[name] = source
    return name


def recall(name: str, folders: list[Path]) -> None:
    """Loads the module of this name from where one of the runs' folders remembers it, if any does."""
    for folder in folders:
        if found := remembered.entry(folder, "network", name):
            _add_source(remembered.source_in(folder, "network", found))
            return


def is_known(name: str) -> bool:
    return name in _known


def versions(name: str) -> list[Any]:
    """The newest comes first. The name may come from a server or a model file, and so leads to no new code."""
    if name not in _known:
        raise SparError(
            f"the network {name!r} is a torch module, and its code never travels with a model or from a server; "
            f"say where it is on this host, with --network FILE.py:{name} or network="
        )
    return _known[name][::-1]


def source_of(name: str) -> Source | None:
    return _sources.get(name)
