"""A game that is ready to be played."""

import dataclasses
import json
from dataclasses import dataclass

from sparzero import _native
from sparzero._rules import facts, fingerprint, sampling
from sparzero._rules.declaration import Declaration


@dataclass(frozen=True)
class LoadedGame:
    declaration: Declaration
    facts: facts.Facts
    fingerprint: fingerprint.Fingerprint
    rules: _native.Rules

    @property
    def name(self) -> str:
        return self.declaration.name


def prepare(declaration: Declaration) -> LoadedGame:
    """Plays a few random games, and sets the native rules up from what they show."""
    sample = sampling.draw(declaration)
    inferred = facts.infer(declaration, sample)
    behaviour = fingerprint.take(inferred, sample)
    inferred.geometry["revision"] = fingerprint.revision(behaviour)
    rules = _native.Rules(json.dumps(dataclasses.asdict(inferred)), declaration.methods)
    return LoadedGame(declaration, inferred, behaviour, rules)
