"""The classes that a game is written against."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, Self

from numpy.typing import ArrayLike, NDArray

from sparzero._rules.copying import copy_position

CHANCE: Final = -1
"""What `current_player` returns when a die is to be rolled or a card drawn. It is OpenSpiel's number for that."""


class _Facts:
    """The attributes of both forms of a game. `__init__` may set them too, from its options."""

    num_players: int
    """From 1 to 8."""
    num_actions: int
    """The players' actions are the numbers below this."""
    max_moves: int
    """A game that reaches this many moves, chance's included, ends there as a draw."""

    min_utility: float | None = None
    """The smallest return. Without both bounds, the range is taken from random games."""
    max_utility: float | None = None
    """The largest return."""
    zero_sum: bool | None = None
    """Whether one of two players always loses what the other gains. By default, random games decide."""
    has_points: bool = False
    """Whether returns are earned along the way. `returns` is then asked in every position, for those so far."""
    real_observation: bool = False
    """Set it if `observation` can hold other numbers than 0 and 1, but only rarely does."""
    action_planes: int | None = None
    """How many actions belong to each square: action `plane * squares + square`. Any others come after those."""
    symmetries: str | Sequence[str] = ()
    """Those of the board that leave the rules unchanged: "all", or some of "mirror", "flip", "half_turn",
    "transpose", "rotate_right", "rotate_left" and "anti_transpose"."""
    defaults: Mapping[str, Any] = {}
    """The game's own default settings, such as {"selfplay.simulations": 32}."""
    timeout: float = 20.0
    """A call to one of the game's methods that takes more seconds than this counts as hung."""


class Game(_Facts):
    """A position of a game in which players take turns and nothing is hidden. `__init__` makes the start.

    Players, actions and chance's outcomes are numbered from 0. All luck belongs in chance's turns: `apply_action`
    must give the same position every time. Besides the methods here, a game may have these:

    - `chance_outcomes()`: on chance's turn, pairs of an outcome and its probability.
    - `action_to_string(action)` and `__str__()`, for people.
    - `afterstate_player()`: on chance's turn, a player from whose side `observation` describes it too, or None.
    - `owner(square)`: the player who holds a square, or None.
    - `adjudicate()`: the returns of a game that reaches `max_moves`.
    - `heuristic()`: a guess at the returns, for the `greedy` and `alphabeta` baselines.
    - `transform_action(action, symmetry)`: where a symmetry sends an action that does not move with its square.
    """

    def current_player(self) -> int:
        """Who is to move: a player's number, or `CHANCE`."""
        raise NotImplementedError

    def legal_actions(self) -> Iterable[int]:
        """What the player to move may do: at least one action, in any order."""
        raise NotImplementedError

    def apply_action(self, action: int) -> None:
        """Plays a legal action in place, or on chance's turn one of its outcomes."""
        raise NotImplementedError

    def is_terminal(self) -> bool:
        """Whether the game is over."""
        raise NotImplementedError

    def returns(self) -> Sequence[float]:
        """What each player has earned once the game is over, such as [1, -1] if the first of two has won."""
        raise NotImplementedError

    def observation(self) -> ArrayLike:
        """What the network sees, from the side of the player to move: `[n]` or `[planes, rows, cols]` numbers.

        Describe that player first, and then the players after it. Zeros and ones are fastest, and other numbers
        are learned best within -1..1.
        """
        raise NotImplementedError

    def clone(self) -> Self:
        """A copy that shares nothing which a move changes. This one is deep, and fast for plain data."""
        return copy_position(self)


class BatchedGame(_Facts):
    """Many positions of a game at once, in NumPy arrays whose first axis is the batch. `__init__(n)` makes n starts.

    The state is those attributes that are arrays with one row for each position. Any others must never change.
    Each method answers for every position, and its answer is ignored for those to which it does not apply.

    A game with chance has `chance_outcomes()`, which returns each outcome's probability as `[n, outcomes]`. The other
    optional methods of `Game` are called on a batch of one, and answer as they do there.
    """

    def __init__(self, n: int) -> None:
        """Makes `n` copies of the starting position."""

    def current_player(self) -> ArrayLike:
        """`[n]`: a player's number, or `CHANCE`."""
        raise NotImplementedError

    def legal_actions(self) -> ArrayLike:
        """`[n, num_actions]`: true where an action is legal."""
        raise NotImplementedError

    def apply_action(self, actions: NDArray[Any]) -> None:
        """Plays `actions[i]` in position i. None of the positions is finished."""
        raise NotImplementedError

    def is_terminal(self) -> ArrayLike:
        """`[n]`: true where the game is over."""
        raise NotImplementedError

    def returns(self) -> ArrayLike:
        """`[n, num_players]`"""
        raise NotImplementedError

    def observation(self) -> ArrayLike:
        """`[n, inputs]` or `[n, planes, rows, cols]`, each from the side of its player to move."""
        raise NotImplementedError
