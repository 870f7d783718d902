"""The names of games and of actions."""

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from sparzero.errors import SparError

# A name with its options becomes the name of a run's directory.
_MAX_OPTION_BYTES = 200


def parse_options(text: str) -> dict[str, Any]:
    """Reads `KEY=VALUE,...`. A value is a number, true or false if it looks like one, and otherwise a string."""
    options: dict[str, Any] = {}
    for option in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in option.partition("="))
        if not equals or not key.isidentifier():
            raise SparError(f"{option!r} is not KEY=VALUE")
        if key in options:
            raise SparError(f"the option {key} is given twice")
        options[key] = _parse_value(value)
    return options


def _parse_value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = ast.literal_eval(text[:_MAX_OPTION_BYTES])
    except (ValueError, SyntaxError, TypeError):
        return text
    return value if isinstance(value, int | float | str) else text


def format_options(options: Mapping[str, Any]) -> str:
    """The text from which `parse_options` gives these back, in alphabetical order."""
    text = ",".join(f"{key}={_format_value(value)}" for key, value in sorted(options.items()))
    if len(text.encode()) > _MAX_OPTION_BYTES or not text.isprintable() or re.search(r"[/\\]", text):
        raise SparError(f"a game's options are at most {_MAX_OPTION_BYTES} bytes, without slashes or line breaks")
    return text


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float | str) or "," in str(value):
        raise SparError(f"an option is a number, a bool or a string without commas, and not {value!r}")
    return str(value) if _parse_value(str(value)) == value else repr(value)


def game_name(cls: type, options: Mapping[str, Any]) -> str:
    """`python:CLASS`, followed by the options that differ from the defaults of its `__init__`."""
    parameters = inspect.signature(cls).parameters
    changed = {
        key: value for key, value in options.items() if key not in parameters or parameters[key].default != value
    }
    return ",".join(filter(None, [f"python:{cls.__name__}", format_options(changed)]))


def action_names(texts: Iterable[str]) -> list[str]:
    """The texts in lower-case letters, digits and inner hyphens. Empty unless that leaves each a name of its own."""
    names = [re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") for text in texts]
    return names if all(names) and len(set(names)) == len(names) else []
