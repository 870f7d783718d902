"""The doctor: plays random games, and looks for the slips that would otherwise spoil a run without any error."""

import random
import time
from typing import Any, NamedTuple

import numpy as np

from sparzero import _native
from sparzero._rules import symmetry
from sparzero._rules.loaded import LoadedGame
from sparzero._rules.sampling import View, Viewer, random_action
from sparzero.game import CHANCE

# The time for each examination: whenever a game is loaded, before training, and in `spar doctor`.
LOADING_SECONDS = 0.05
BRIEF_SECONDS = 0.5
THOROUGH_SECONDS = 5.0
_MOST_GAMES = 2000
_LEAST_MOVES = 20
# Fewer games than this prove nothing by all ending alike.
_ENOUGH_GAMES = 30
_USE_CHANCE = "Luck must be a turn of its own: return sparzero.CHANCE from current_player(), and add chance_outcomes()"
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


class Findings(NamedTuple):
    # A sentence on what was checked.
    summary: str
    # What is suspicious, but may be right.
    doubts: list[str]


def examine(game: LoadedGame, seconds: float) -> Findings:
    """Raises CodeError for a slip."""
    examination = _Examination(game, time.monotonic() + seconds)
    examination.expect_no_generator()
    while not examination.is_over():
        examination.play_a_game()
    summary = f"{game.name} conforms, in {examination.moves} moves of random games"
    return Findings(summary, [f"{game.name}: {doubt}" for doubt in examination.doubts()])


def _global_generators() -> tuple[Any, ...]:
    """Changes whenever Python's or NumPy's global generator is used."""
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2]


class _Examination:
    def __init__(self, game: LoadedGame, deadline: float) -> None:
        self._game = game
        self._deadline = deadline
        self._view = Viewer(game.declaration.methods.observation).view
        self._rng = random.Random(1)
        self._clone_advice = "A clone must copy all of the state, and share none"
        if game.declaration.methods.advance:
            self._clone_advice = "Rows of a batch must not affect one another, and all of the state must be in arrays"
        self._observations: set[int] = set()
        self._truncations = 0
        self.moves = 0
        self.endings: list[tuple[float, ...]] = []

    def is_over(self) -> bool:
        is_out_of_time = time.monotonic() > self._deadline and self.moves >= _LEAST_MOVES
        return is_out_of_time or len(self.endings) >= _MOST_GAMES

    def expect_no_generator(self) -> None:
        """A generator is copied with its position, so every check would pass, and the search would foresee the luck."""
        start = self._game.rules.start()
        for name, value in start.call(lambda state: dict(getattr(state, "__dict__", {}))).items():
            if isinstance(value, _GENERATORS):
                start.fail(f"its attribute {name} is a random generator. {_USE_CHANCE}")

    def play_a_game(self) -> None:
        """Plays one game twice: on a single instance, and on a clone for each move, as the search does."""
        generators = _global_generators()
        uncloned = self._game.rules.start()
        position = self._game.rules.start()
        view = self._view(position)
        # The image of a game can be played only if the start is its own image, as Othello's is not under a mirror.
        indices = range(1, len(self._game.facts.symmetries))
        images = {
            index: self._game.rules.start() for index in indices if not self._image_of(view, index).difference(view)
        }
        while True:
            self._check_position(position, view, images)
            if _global_generators() != generators:
                position.fail(f"it calls `random` or `numpy.random` inside its rules. {_USE_CHANCE}")
            if not view.actions or self.is_over():
                break
            action = random_action(view, self._rng)
            if view.player == CHANCE:
                # A symmetry says nothing of where chance's outcomes go.
                images.clear()
            for index, image in images.items():
                image.apply_action(self._game.facts.action_images[index][action])
            position, view = self._play_on_clones(position, view, action, generators)
            uncloned.apply_action(action)
            if method := view.difference(self._view(uncloned)):
                position.fail(f"a clone goes on differently from its original, in {method}. {self._clone_advice}")
            self.moves += 1
        if not view.actions:
            self.endings.append(tuple(view.returns))
            self._truncations += position.is_truncated()

    def _play_on_clones(
        self, position: _native.Position, view: View, action: int, generators: tuple[Any, ...]
    ) -> tuple[_native.Position, View]:
        child = position.clone()
        child.apply_action(action)
        child_view = self._view(child)
        if _global_generators() != generators:
            child.fail(f"it calls `random` or `numpy.random` inside a move. {_USE_CHANCE}")
        original = position.asked_again()
        if method := view.difference(self._view(original)):
            child.fail(
                f"clone() shares state with its original: a move on the clone changed the original's {method}. "
                "Copy every list and array that a move changes, or leave clone() out"
            )
        # The siblings are computed together in a batched game, which shows whether its rows affect one another.
        twin, *siblings = (original.clone() for _ in range(1 + min(2, len(view.actions))))
        twin.apply_action(action)
        for sibling, other in zip(siblings, view.actions, strict=False):
            sibling.apply_action(other)
        if method := child_view.difference(self._view(twin)):
            child.fail(f"the same move gave two results, which differ in {method}. {self._clone_advice}. {_USE_CHANCE}")
        return child, child_view

    def _check_position(self, position: _native.Position, view: View, images: dict[int, _native.Position]) -> None:
        facts = self._game.facts
        position.check_optional_methods(facts.geometry["rows"] * facts.geometry["cols"])
        if method := view.difference(self._view(position.asked_again())):
            position.fail(f"{method} gives another answer when it is asked again; only apply_action() may change state")
        if view.observation is not None:
            self._observations.add(hash(view.observation.tobytes()))
        for index, image in images.items():
            if method := self._image_of(view, index).difference(self._view(image)):
                name = symmetry.NAMES[facts.symmetries[index]]
                position.fail(f"{name} is no symmetry of it: after the images of the same moves, {method} differs")

    def _image_of(self, view: View, index: int) -> View:
        if view.player < 0:
            return view._replace(observation=None)
        assert view.observation is not None
        facts = self._game.facts
        return view._replace(
            actions=sorted(facts.action_images[index][action] for action in view.actions),
            observation=symmetry.transform(view.observation, facts.symmetries[index]),
        )

    def doubts(self) -> list[str]:
        doubts = []
        games = len(self.endings)
        if games >= _ENOUGH_GAMES and len(self._observations) == 1:
            doubts.append("observation() was the same in every position, so the network cannot tell them apart")
        if games >= _ENOUGH_GAMES and self._truncations > games / 2:
            doubts.append(f"{self._truncations} of {games} random games reached max_moves; check it and is_terminal()")
        elif games >= _ENOUGH_GAMES and len(set(self.endings)) == 1:
            doubts.append(
                f"all of {games} random games ended with the returns {list(self.endings[0])}; "
                "returns() must list them by player, and not from the side of the one to move"
            )
        return doubts
