"""Settings, from Python's values to TOML's."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparzero.errors import SparError


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turns {"selfplay": {"simulations": 32}} into {"selfplay.simulations": 32}, which stays as it is."""
    if not isinstance(settings, Mapping):
        raise SparError(f'settings are a dict such as {{"selfplay.simulations": 32}}, and not {settings!r:.80}')
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def assignments(settings: Mapping[str, Any]) -> list[str]:
    """`KEY=VALUE` for each setting. JSON writes numbers, strings and lists as TOML does."""
    return [
        f"{key}={json.dumps(value, ensure_ascii=False, default=_plain)}" for key, value in flatten(settings).items()
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise SparError(f"a setting is a number, a bool, a string or a list, and not {value!r:.80}")
