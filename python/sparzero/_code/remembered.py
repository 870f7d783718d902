"""What a run's folder `python` remembers: where the code of its game and its network is, and how the game behaved.

`code.json` holds an entry for each. Code that is in no file of the user's lies beside it, as a pickle.
"""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Literal

from sparzero._code.source import PICKLE, Source
from sparzero.errors import SparError

FOLDER = "python"
_FILE = "code.json"
_FORMAT = 1

Kind = Literal["game", "network"]


def entry(folder: Path, kind: Kind, name: str) -> dict[str, Any] | None:
    """What the folder remembers of the game or the network of this name, if anything."""
    path = folder / _FILE
    if not path.exists():
        return None
    try:
        contents = json.loads(path.read_bytes())
        version = contents["format"]
        found = contents.get(kind)
        is_wanted = found is not None and found["name"] == name
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise SparError(f"{path} is damaged ({error}); delete it, and give --game and any --network again") from None
    if version != _FORMAT:
        raise SparError(f"{path} has format {version}, and this release reads {_FORMAT}; upgrade spar")
    return found if is_wanted else None


def source_in(folder: Path, kind: Kind, found: dict[str, Any]) -> Source:
    """The file where it was, or else where it is if it has moved together with the run."""
    source = Source.parse(found["source"])
    moved = Path(os.path.normpath(folder.absolute() / found["relative_path"]))
    candidates = [moved] if source.path.suffix == PICKLE else [source.path, moved]
    for path in candidates:
        if path.is_file():
            return dataclasses.replace(source, path=path)
    raise SparError(f"the run's {kind} was in {candidates[0]}, which is gone; say where it is with --{kind} or {kind}=")


def files(folder: Path, entries: dict[Kind, tuple[Source | None, dict[str, Any]]]) -> list[tuple[str, bytes]]:
    """The name and the contents of each file of the folder, in the order in which to write them."""
    contents: dict[str, Any] = {"format": _FORMAT}
    pickles = []
    for kind, (source, fields) in entries.items():
        contents[kind] = dict(fields)
        if source is None:
            continue
        if source.path.suffix == PICKLE:
            pickles.append((kind + PICKLE, source.path.read_bytes()))
            source = dataclasses.replace(source, path=folder.absolute() / (kind + PICKLE))
        contents[kind] |= {"source": str(source), "relative_path": os.path.relpath(source.path, folder)}
    return [*pickles, (_FILE, json.dumps(contents, separators=(",", ":")).encode())]
