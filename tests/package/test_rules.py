"""What spar makes of a game's class, and which slips its doctor names."""

import copy
import dataclasses
import enum
import random

import numpy as np
import pytest
import sparzero
from package_rig import EXAMPLES, NIM, define, nim_with
from sparzero import _games
from sparzero._code import pickling


def check(source, name="Variant", seconds=60):
    """It ends at the first slip, so only a game that conforms takes all of the time."""
    return sparzero.check(define(source, name), seconds=seconds)


SLIPS = {
    "a shallow clone": (
        """
        def __init__(self): super().__init__(); self.taken = [0]
        def apply_action(self, action): super().apply_action(action); self.taken[0] += 1
        def observation(self): return [self.left, self.taken[0]]
        def clone(self): import copy; return copy.copy(self)
        """,
        r"clone\(\) shares state .* observation",
    ),
    "a clone that forgets": (
        """
        def clone(self): other = Variant(); other.left = self.left; return other
        """,
        "a clone goes on differently",
    ),
    "a clone that is itself": ("def clone(self): return self", "must return a new instance"),
    "state in the class": (
        """
        taken = [0]
        def apply_action(self, action): super().apply_action(action); self.taken[0] += 1
        def observation(self): return [self.left, self.taken[0]]
        """,
        "two games start differently",
    ),
    "random that rarely matters": (
        """
        def apply_action(self, action):
            import random
            super().apply_action(0 if random.random() < 1e-9 else action)
        """,
        "calls `random`.* inside a move",
    ),
    "numpy's random": (
        """
        def apply_action(self, action):
            import numpy
            super().apply_action(numpy.random.randint(action + 1))
        """,
        "calls `random` or `numpy.random`",
    ),
    "a generator of its own": (
        "def __init__(self): import random; super().__init__(); self.dice = random.Random(1)",
        "dice is a random generator",
    ),
    "a shape that changes": ("def observation(self): return [1] * self.left", r"changes its shape from \[21\]"),
    "a ragged observation": ("def observation(self): return [[1, 2], [3]]", r"must give numbers as \[n\]"),
    "an observation of nothing": ("def observation(self): pass", "and gives None"),
    "an infinite input": ("def observation(self): return [float('inf')]", "not finite"),
    "a missing method": ("returns = None", r"missing the method returns\(\)"),
    "chance without outcomes": ("def current_player(self): return -1", r"chance_outcomes\(\) is missing"),
    "a mask of legal actions": ("def legal_actions(self): return [1, 1, 0]", "not a mask"),
    "an action out of range": ("def legal_actions(self): return [3]", "lists 3.* 0 to 2"),
    "no legal action": ("def legal_actions(self): return []", "no legal action"),
    "players counted from 1": ("def current_player(self): return self.turn + 1", "gives 2.* 0 to 1"),
    "a single return": ("def returns(self): return 1", "for each of the 2 players"),
    "probabilities that fall short": (
        """
        def current_player(self): return -1
        def chance_outcomes(self): return [(0, 0.5), (1, 0.25)]
        """,
        "sum to 0.75",
    ),
    "a start that never comes": (
        "timeout = 0.1\ndef __init__(self):\n    while True: pass",
        "did not return within 0.1",
    ),
    "too many players": ("num_players = 9", "num_players must be a whole number from 1 to 8"),
    "a board beyond the limits": ("def observation(self): return [[[0] * 40] * 40]", "1 to 32 rows"),
    "hidden information": ("def information_state_string(self): pass", "hidden information"),
    "simultaneous moves": ("def apply_actions(self, actions): pass", "simultaneous moves"),
    "a symmetry without a board": ("symmetries = ['mirror']", "no board"),
    "returns beyond its bounds": ("min_utility, max_utility = 0, 0.5", r"returns\(\) gives"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_the_doctor_names_a_slip(slip):
    body, message = SLIPS[slip]
    with pytest.raises(sparzero.SparError, match=message):
        check(nim_with(body))


def test_an_exception_comes_with_its_traceback_and_its_moves():
    body = """
        def legal_actions(self): return [2]
        def apply_action(self, action): super().apply_action(action); 1 / (self.left - 12)
    """
    with pytest.raises(sparzero.CodeError) as caught:
        check(nim_with(body))
    message = str(caught.value)
    assert "in apply_action" in message and "ZeroDivisionError" in message and message.endswith("[2, 2, 2]")


def test_an_action_may_be_listed_twice():
    game = define(nim_with("def legal_actions(self): return super().legal_actions() * 2"), "Variant")
    assert _games.resolve(game).rules.start().legal_actions() == [0, 1, 2]


def test_returns_from_the_movers_side_are_doubted():
    body = """
        def __init__(self): self.left, self.turn = 2, 0
        def returns(self): return [-1, 1]
    """
    with pytest.warns(UserWarning, match="must list them by player"):
        check(nim_with(body))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("game", ["pig.py:Pig", "connect_four.py:ConnectFour", "connect_four_batched.py:ConnectFour"])
def test_the_examples_conform(game):
    assert "conforms" in sparzero.check(f"{EXAMPLES}/{game}", seconds=0.5)


def test_a_false_symmetry_is_found():
    source = (EXAMPLES / "connect_four.py").read_text().replace("(1, 1), (1, -1)]", "(1, 1)]")
    with pytest.raises(sparzero.CodeError, match="mirror is no symmetry"):
        check(source, "ConnectFour")


def test_a_symmetry_that_changes_the_start_is_accepted():
    opened = "        self.winner: int | None = None\n        self.apply_action(0)"
    source = (EXAMPLES / "connect_four.py").read_text().replace("        self.winner: int | None = None", opened)
    assert "conforms" in check(source, "ConnectFour", seconds=0.3)


def test_rows_of_a_batch_that_affect_one_another_are_found():
    source = (EXAMPLES / "connect_four_batched.py").read_text().replace("[games, actions] += 1", "[:, actions] += 1")
    with pytest.raises(sparzero.CodeError, match="Rows of a batch"):
        check(source, "ConnectFour")


def test_both_forms_of_connect_four_play_as_the_built_in_game_does():
    names = [f"{EXAMPLES}/connect_four.py:ConnectFour", f"{EXAMPLES}/connect_four_batched.py:ConnectFour", "connect4"]
    games = [_games.resolve(name) for name in names]
    assert games[0].python.fingerprint == games[1].python.fingerprint
    rng = random.Random(0)
    for _ in range(100):
        positions = [game.rules.start() for game in games]
        while not positions[-1].is_terminal():
            move = positions[-1].action_to_string(rng.choice(positions[-1].legal_actions()))
            for position in positions:
                position.apply_action(position.string_to_action(move))
        assert all(one.is_terminal() and one.returns() == positions[-1].returns() for one in positions)


@pytest.mark.parametrize(
    "body, expected",
    [
        ("pass", "win_draw_loss"),
        ("def returns(self): return [r / 2 for r in super().returns()]", {"zero_sum": {"max": 1}}),
        ("def returns(self): return [self.turn, 1 - self.turn]", {"bounded": {"min": 0, "max": 1}}),
        ("min_utility, max_utility = -3, 3", {"zero_sum": {"max": 3}}),
        ("min_utility, max_utility, zero_sum = -3, 3, False", {"bounded": {"min": -3, "max": 3}}),
        ("def returns(self): return [16, 16]", {"unbounded": {"scale": 128}}),
    ],
)
def test_the_range_of_returns_is_inferred_unless_it_is_stated(body, expected):
    assert _games.resolve(define(nim_with(body), "Variant")).python.facts.geometry["returns"] == expected


def test_a_games_revision_stays_what_stored_models_have():
    assert _games.resolve(define(NIM, "Nim")).python.facts.geometry["revision"] == 432903253


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Piece:
    squares: list


def random_value(rng, depth, made):
    """Plain data, in which a list may appear twice."""
    kind = rng.randrange(10 if depth else 5)
    if kind < 5:
        return [rng.random(), None, "text", Colour.RED, np.int8(3)][kind]
    if kind == 5:
        return rng.choice([{1, (2, 3)}, bytearray(b"ab"), Piece([1]), *made])
    items = [random_value(rng, depth - 1, made) for _ in range(rng.randrange(4))]
    made.append(items)
    return [items, items, tuple(items), dict(enumerate(items))][kind - 6]


def mutable_parts(value):
    parts = [id(value)] if isinstance(value, list | dict | set | bytearray | Piece) else []
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return parts + [part for child in children for part in mutable_parts(child)]


def test_the_default_clone_copies_as_deepcopy_does():
    rng = random.Random(0)
    for _ in range(500):
        game = sparzero.Game()
        made = []
        game.state = [random_value(rng, 3, made) for _ in range(3)]
        own, reference = mutable_parts(game.state), mutable_parts((deep := copy.deepcopy(game)).state)
        copied = mutable_parts((clone := game.clone()).state)
        assert clone.state == deep.state and not set(own) & set(copied)
        assert [copied.index(part) for part in copied] == [reference.index(part) for part in reference]


def test_the_default_clone_copies_arrays_and_cycles():
    game = sparzero.Game()
    game.board = np.zeros((2, 2))
    game.clone().board[0, 0] = 1
    assert not game.board.any()
    game.loop = [game]
    clone = game.clone()
    assert clone.loop[0] is clone


CELL = """
import abc, dataclasses, enum, functools, os.path, typing

class Side(enum.IntEnum):
    LEFT = 0
    RIGHT = 1
    def other(self): return Side(1 - self)

class Point(typing.NamedTuple):
    x: int
    y: int = 2

@dataclasses.dataclass(frozen=True)
class Piece:
    at: Point = Point(1)
    marks: list = dataclasses.field(default_factory=list)

@functools.cache
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def scaled(factor):
    def scale(x): return x if x > 100 else scale(x * factor)
    return scale

class Base(abc.ABC):
    __slots__ = ("size",)
    def __init__(self): self.size = 3

class Everything(Base):
    triple = staticmethod(scaled(3))
    def __init__(self, *, side=Side.LEFT): super().__init__(); self.side = side
    @property
    def area(self): return self.size ** 2
    @functools.cached_property
    def name(self): return os.path.basename("a/b")
    @classmethod
    def facts(cls):
        one = cls()
        moved = dataclasses.replace(Piece(), at=Point(5))
        return [one.area, one.name, one.side.other().name, one.triple(2), [fibonacci(n) for n in (9,)], moved.at.y]
"""


def test_a_class_from_a_notebook_survives_pickling_with_all_that_it_uses():
    original = define(CELL, "Everything")
    restored = pickling.loads(pickling.dumps(original))
    assert restored is not original
    assert restored.facts() == original.facts() == [9, "b", "RIGHT", 162, [34], 2]


GLOBALS_OF_THEIR_OWN_CLASS = """
import dataclasses, enum, typing

SIZE = 3

@dataclasses.dataclass(frozen=True)
class Cell:
    index: int
    def following(self): return FOLLOWING[self]

class Slot:
    def __init__(self, index): self.index = index
    def __hash__(self): return self.index % SIZE
    def __eq__(self, other): return self.index == other.index
    def is_corner(self): return self in CORNERS

class Step(typing.NamedTuple):
    dx: int
    def others(self): return [step.dx for step in STEPS if step != self]

class Direction(enum.Enum):
    UP = (0, -1)
    def __init__(self, dx, dy): self.dx, self.dy = dx, dy

FOLLOWING, CORNERS, STEPS = {Cell(0): Cell(1)}, {Slot(5)}, [Step(1), Step(2)]

class Board:
    def facts(self): return [Cell(0).following().index, Slot(5).is_corner(), Step(1).others(), Direction.UP.dy]
"""


def test_globals_that_hold_instances_of_the_classes_which_use_them_survive_pickling():
    assert pickling.loads(pickling.dumps(define(GLOBALS_OF_THEIR_OWN_CLASS, "Board")))().facts() == [1, True, [2], -1]


def test_a_file_that_has_been_edited_is_loaded_again(tmp_path):
    (tmp_path / "rules.py").write_text(nim_with("def clone(self): return self"))
    with pytest.raises(sparzero.CodeError):
        sparzero.check(f"{tmp_path}/rules.py:Variant", seconds=0)
    (tmp_path / "rules.py").write_text(nim_with("pass"))
    assert "conforms" in sparzero.check(f"{tmp_path}/rules.py:Variant", seconds=0)


def test_a_class_that_cannot_be_pickled_says_what_to_do():
    locked = define(nim_with("import threading; lock = threading.Lock()"), "Variant")
    with pytest.raises(sparzero.SparError, match="a file of its own"):
        pickling.dumps(locked)
