"""The rules of the built-in games of chance against OpenSpiel's, at every turn of seeded random games.

spar and OpenSpiel split a turn into actions differently, so a turn is compared by the positions that it can reach.
The cargo example `random_games` plays the games.
"""

import json
import re
import subprocess
from collections import Counter

import pyspiel
import pytest
from rig import BIN, running


class Pig:
    """spar differs on purpose in two ways: `hold` needs a roll first, and reaching the goal wins at once."""

    GOAL = 100
    STOP = 1

    def ours(self, text):
        scores = tuple(map(int, re.findall(r"Player \d: (\d+)", text)))
        (mover, total) = map(int, re.search(r"Player (\d): \d+ \+ (\d+)", text).groups())
        if scores[mover - 1] + total >= self.GOAL:
            return tuple(score + total * (seat == mover - 1) for seat, score in enumerate(scores)), 0
        return scores, total

    def theirs(self, state):
        (scores, total) = re.match(r"Scores: ([\d ]+), Turn total: (\d+)", str(state)).groups()
        return tuple(map(int, scores.split())), int(total)

    def actions(self, state):
        (_, total) = self.theirs(state)
        return [action for action in state.legal_actions() if action != self.STOP or total > 0]

    def outcome_name(self, state, outcome):
        return state.action_to_string(outcome).removeprefix("Roll ")

    def after_chance(self, state):
        (scores, total) = self.theirs(state)
        if scores[state.current_player()] + total >= self.GOAL:
            assert state.legal_actions() == [self.STOP]
            state.apply_action(self.STOP)


class Backgammon:
    """A position is, for each seat, its checkers on its own points 1 to 24 and then on the bar."""

    def ours(self, text):
        lines = text.splitlines()
        (far, near) = (line.replace("|", "").split() for line in lines[1:3])
        points = near[::-1] + far
        # The mover is listed first, and the points are numbered from its side.
        bars = re.findall(r"\(([XO])\): bar (\d+)", text)
        sides = {}
        for (mark, bar), own_points in zip(bars, [points, points[::-1]], strict=True):
            sides[mark] = (*(int(point[:-1]) if point[-1] == mark else 0 for point in own_points), int(bar))
        return sides["X"], sides["O"]

    def theirs(self, state):
        bar = re.search(r"Bar:(.*)", str(state))[1]
        first = (*(state.board(0, 24 - point) for point in range(1, 25)), bar.count("x"))
        second = (*(state.board(1, point - 1) for point in range(1, 25)), bar.count("o"))
        return first, second

    def actions(self, state):
        return state.legal_actions()

    def outcome_name(self, state, outcome):
        """The order of the dice matters only in the opening roll, where seat 0's is first."""
        name = state.action_to_string(outcome)
        dice = sorted(re.search(r"roll: (\d\d)", name)[1], reverse="O starts" not in name)
        return "-".join(dice)

    def after_chance(self, state):
        pass


class Game2048:
    def ours(self, text):
        return tuple(int(tile.replace(".", "0")) for tile in text.split()[:16])

    def theirs(self, state):
        return tuple(map(int, str(state).split()))

    def actions(self, state):
        """OpenSpiel's `legal_actions` omits a slide whose only effect is to merge into a tile that the previous slide
        made. It plays such a slide correctly, so the slides that change its board are compared."""
        slides = [slide for slide in range(4) if self.theirs(state.child(slide)) != self.theirs(state)]
        assert set(state.legal_actions()) <= set(slides)
        return slides

    def outcome_name(self, state, outcome):
        (tile, row, col) = map(int, re.findall(r"\d+", state.action_to_string(outcome)))
        return f"{'abcd'[col - 1]}{row}-{tile}"

    def after_chance(self, state):
        pass


GAMES = {
    "pig": ("pig(horizon=100000)", Pig()),
    "pig3": ("pig(horizon=100000,players=3)", Pig()),
    "backgammon": ("backgammon(max_player_turns=100000)", Backgammon()),
    "backgammon,gammons=true": ("backgammon(max_player_turns=100000,scoring_type=full_scoring)", Backgammon()),
    "2048": ("2048(max_tile=131072)", Game2048()),
}


def our_key(described, mapping):
    return mapping.ours(described["text"]), described["turn"], tuple(described["returns"])


def their_key(state, mapping):
    turn = "over" if state.is_terminal() else "chance" if state.is_chance_node() else state.current_player()
    return mapping.theirs(state), turn, tuple(state.returns())


def ends_of_turn(start, mapping):
    """The states that the mover can reach before somebody else acts, by their keys."""
    ends = {}
    seen = set()
    unexpanded = [start]
    while unexpanded:
        state = unexpanded.pop()
        for child in map(state.child, mapping.actions(state)):
            if (text := str(child)) in seen:
                continue
            seen.add(text)
            if child.current_player() == start.current_player():
                unexpanded.append(child)
            else:
                ends[their_key(child, mapping)] = child
    return ends


def follow_chance(state, turn, mapping):
    probabilities = Counter()
    outcomes = {}
    for outcome, probability in state.chance_outcomes():
        name = mapping.outcome_name(state, outcome)
        probabilities[name] += probability
        outcomes[name] = outcome
    assert turn["outcomes"].keys() == probabilities.keys(), state
    assert all(abs(turn["outcomes"][name] - probabilities[name]) < 1e-6 for name in probabilities), state
    state = state.child(outcomes[turn["drawn"]])
    mapping.after_chance(state)
    assert our_key(turn["after"], mapping) == their_key(state, mapping), state
    return state


def follow_move(state, turn, mapping):
    ours = [our_key(described, mapping) for described in turn["reach"]]
    theirs = ends_of_turn(state, mapping)
    assert set(ours) == theirs.keys(), state
    return theirs[ours[turn["chosen"]]]


@pytest.mark.parametrize("count", [10, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("game", GAMES)
def test_each_turn_has_the_same_positions_probabilities_and_returns(game, count):
    (theirs, mapping) = GAMES[game]
    start = pyspiel.load_game(theirs).new_initial_state()
    state = start
    finished = 0
    with running(BIN / "examples/random_games", game, count, stdout=subprocess.PIPE) as games:
        for turn in map(json.loads, games.stdout):
            follow = follow_chance if state.is_chance_node() else follow_move
            state = follow(state, turn, mapping)
            if state.is_terminal():
                finished += 1
                state = start
    assert finished == count
