"""The declaration of one of OpenSpiel's games."""

import difflib
import importlib
import math
import operator
import re
import threading
from typing import Any

from sparzero._rules import naming
from sparzero._rules.declaration import Declaration, Methods
from sparzero.errors import SparError

PREFIX = "openspiel:"
_MAX_MOVES = 100_000
# Returns within a wider range than this are taken for scores, whose useful size random games then show.
_WIDEST_RANGE = 1000
_DEFAULTS = {
    # It has as many actions as squares, but those of a pawn are steps from where it stands, and so belong to no square.
    "quoridor": {"network.architecture": "mlp"},
}


def pyspiel() -> Any:
    try:
        return importlib.import_module("pyspiel")
    except ImportError:
        raise SparError("OpenSpiel is not installed; run `pip install open_spiel`") from None


def load(text: str) -> tuple[str, Any]:
    """spar's name for a game, and the game. It is written `openspiel:NAME(KEY=VALUE,...)`, or with a comma for `(`."""
    parts = re.fullmatch(r"(\w+)(?:,(.*)|\((.*)\))?", text.removeprefix(PREFIX).strip())
    if not parts or len(text) > 250 or not text.isprintable():
        raise SparError(f"expected openspiel:NAME or openspiel:NAME(KEY=VALUE,...), and not {text[:250]!r}")
    short_name = parts[1]
    given = _split_parameters(parts[2] or parts[3] or "")
    game_type = _game_type(short_name)
    # A wrapper, such as misere, has the type of the game that it is given.
    if game_type.default_loadable:
        _expect_supported_type(game_type)
    try:
        game = pyspiel().load_game(f"{short_name}({','.join(given)})")
    except (pyspiel().SpielError, ValueError, IndexError) as error:
        raise SparError(f"OpenSpiel cannot load {text}: {str(error).strip()}") from None
    _expect_supported_type(game.get_type())
    changed = _changed(short_name, game, given) if game_type.default_loadable else given
    return ",".join([PREFIX + short_name, *sorted(changed)]), game


def _split_parameters(text: str) -> list[str]:
    """Splits at the commas that are outside brackets, since a parameter may itself be a game."""
    parameters = [""]
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parameters.append("")
        else:
            parameters[-1] += character
    pairs = [parameter.partition("=") for parameter in parameters if parameter.strip()]
    return [key.strip() + equals + value.strip() for key, equals, value in pairs]


def _changed(short_name: str, game: Any, given: list[str]) -> list[str]:
    """Those of the given parameters that differ from their defaults."""
    values = game.get_parameters()
    defaults = pyspiel().load_game(short_name).get_parameters()
    keys = [parameter.partition("=")[0] for parameter in given]
    changed = [key not in defaults or values.get(key) != defaults[key] for key in keys]
    return [parameter for parameter, is_changed in zip(given, changed, strict=True) if is_changed]


def _game_type(short_name: str) -> Any:
    if short_name.startswith("python_"):
        importlib.import_module("open_spiel.python.games")
    types = {game_type.short_name: game_type for game_type in pyspiel().registered_games()}
    if short_name in types:
        return types[short_name]
    hint = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(short_name, types, n=1))
    raise SparError(f"OpenSpiel has no game {short_name!r}{hint}")


def _expect_supported_type(game_type: Any) -> None:
    kinds = pyspiel().GameType
    if game_type.dynamics == kinds.Dynamics.SIMULTANEOUS:
        reason = "has simultaneous moves, and spar trains only games in which players take turns"
    elif game_type.dynamics != kinds.Dynamics.SEQUENTIAL:
        reason = "is a mean-field game, and spar trains only games in which players take turns"
    elif game_type.information != kinds.Information.PERFECT_INFORMATION:
        reason = "has hidden information, and a search that saw it would learn to cheat"
    elif game_type.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC:
        reason = "draws its luck inside its moves, and spar needs chance's outcomes to be listed"
    elif not game_type.provides_observation_tensor:
        reason = "has no observation tensor, so a network would have nothing to see"
    else:
        return
    raise SparError(f"{PREFIX}{game_type.short_name} {reason}")


def declare(name: str, game: Any) -> Declaration:
    game_type = game.get_type()
    kinds = pyspiel().GameType
    has_chance = game_type.chance_mode != kinds.ChanceMode.DETERMINISTIC
    chance_moves = game.max_chance_nodes_in_history() if has_chance else 0
    bounds = (game.min_utility(), game.max_utility())
    clone = operator.methodcaller("clone")
    methods = Methods(
        start=game.new_initial_state,
        clone=clone,
        observation=_Observer(game).observe,
        text=str,
        action_names=_action_names,
    )
    return Declaration(
        name=name,
        methods=methods,
        num_players=game.num_players(),
        num_actions=game.num_distinct_actions(),
        max_moves=min(game.max_game_length() + chance_moves, _MAX_MOVES),
        has_chance=has_chance,
        has_points=game_type.reward_model == kinds.RewardModel.REWARDS,
        bounds=bounds if bounds[1] - bounds[0] <= _WIDEST_RANGE else None,
        zero_sum=game_type.utility == kinds.Utility.ZERO_SUM,
        defaults=_DEFAULTS.get(game_type.short_name, {}),
        is_open_spiel=True,
        board=_board(game),
        to_object=_expect_state,
        from_object=clone,
    )


class _Observer(threading.local):
    """Fills an array, where `observation_tensor` would make a list at many times the cost. Each thread has its own."""

    def __init__(self, game: Any) -> None:
        self._observation = importlib.import_module("open_spiel.python.observation").make_observation(game)

    def observe(self, state: Any) -> Any:
        self._observation.set_from(state, state.current_player())
        return self._observation.tensor


def _expect_state(position: Any) -> Any:
    if not isinstance(position, pyspiel().State):
        raise SparError(f"expected a pyspiel.State or a list of moves, and not {position!r:.80}")
    return position


def _action_names(state: Any, actions: list[int]) -> list[str]:
    player = state.current_player()
    return naming.action_names(state.action_to_string(player, action) for action in actions)


def _board(game: Any) -> tuple[int, int, int] | None:
    shape = game.observation_tensor_shape()
    # Gomoku lays each plane out as one row.
    side = math.isqrt(shape[-1])
    if game.get_type().short_name == "gomoku" and side**2 == shape[-1] == game.num_distinct_actions():
        shape = [shape[0], side, side]
    if len(shape) != 3 or shape[0] > 64 or max(shape[1:]) > 32:
        return None
    return shape[0], shape[1], shape[2]


def mcts_move(state: Any, simulations: int, seed: int) -> int:
    """The move of OpenSpiel's MCTS bot, with one random rollout for each leaf."""
    seed %= 2**31
    game = state.get_game()
    evaluator = pyspiel().RandomRolloutEvaluator(1, seed)
    exploration = 2.0
    memory_mb = 1000
    bot = pyspiel().MCTSBot(game, evaluator, exploration, simulations, memory_mb, True, seed, False)
    return int(bot.step(state))
