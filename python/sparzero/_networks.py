"""The users' modules that this process has been given, by the names that models and configs call them."""

import importlib
from pathlib import Path
from typing import Any

from sparzero._code import remembered
from sparzero._code.source import Source
from sparzero.errors import SparError

NetworkLike = type | str | Any
"""A subclass of `torch.nn.Module`, an instance of one, or "FILE.py:CLASS"."""

_known: dict[str, Any] = {}
_sources: dict[str, Source] = {}


def require_torch() -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError:
        raise SparError("this needs PyTorch, which is not installed; run `pip install torch`") from None


def _load(network: NetworkLike | Source) -> tuple[str, Any]:
    """The name of its class, and that class or the instance. This runs the user's code."""
    module_class = require_torch().nn.Module
    if isinstance(network, str):
        network = Source.parse(network)
    if isinstance(network, Source):
        if network.options:
            raise SparError(f"a network takes no options, so {network.options!r} cannot follow it; make a subclass")
        network = network.load()
    cls = network if isinstance(network, type) else type(network)
    if not issubclass(cls, module_class):
        raise SparError(f"a network is a torch.nn.Module, and {network!r:.80} is not")
    return cls.__name__, network


def add(source: Source) -> str:
    """Takes a network for a program, which knows each by the name of its class, and returns that name."""
    if source in _sources.values():
        return next(name for name, known in _sources.items() if known == source)
    name, network = _load(source)
    earlier = _sources.setdefault(name, source)
    if earlier.path.read_bytes() != source.path.read_bytes():
        raise SparError(
            f"two networks are called {name}: {earlier} and {source}. Rename one. If they are the same, say which to "
            "use with --network; if they are two runs', compare those with sparzero.match"
        )
    _known.setdefault(name, network)
    return name


def add_for_model(network: NetworkLike | Source, name: str) -> str:
    """Takes the network of a model that the library has loaded, and returns a name that no other network has."""
    own_name, network = _load(network)
    if own_name != name:
        raise SparError(f"the model's network is a {name}, and not a {own_name}")
    while _known.setdefault(name, network) is not network:
        name = f"{own_name}#{len(_known) + 1}"
    return name


def remembered_sources(name: str, folders: list[Path]) -> list[Source]:
    """Where the runs with these folders have the module of this name."""
    entries = ((folder, remembered.entry(folder, "network", name)) for folder in folders)
    return [remembered.source_in(folder, "network", found) for folder, found in entries if found]


def get(name: str) -> Any:
    """The class or the instance. The name may come from a server or a model file, and so leads to no new code."""
    if name not in _known:
        raise unknown(name)
    return _known[name]


def unknown(name: str) -> SparError:
    return SparError(
        f"the network {name!r} is a torch module, and its code never travels with a model or from a server; "
        f"say where it is on this host, with --network FILE.py:{name} or network="
    )


def source_of(name: str) -> Source | None:
    return _sources.get(name)
