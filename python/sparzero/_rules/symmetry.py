"""The rotations and reflections of a board."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparzero._rules.declaration import Declaration
from sparzero.errors import CodeError, SparError, describe

# In spar's own order. Bit 2 of an index transposes, and then bit 0 swaps left and right, and bit 1 top and bottom.
NAMES = ("identity", "mirror", "flip", "half_turn", "transpose", "rotate_right", "rotate_left", "anti_transpose")


def transform(planes: NDArray[Any], index: int) -> NDArray[Any]:
    """The image of an array whose last two axes are a board."""
    if index & 4:
        planes = planes.swapaxes(-1, -2)
    return planes[..., :: -1 if index & 2 else 1, :: -1 if index & 1 else 1]


def indices(game: Declaration, rows: int, cols: int) -> list[int]:
    """The game's symmetries, the identity first."""
    fitting = NAMES[: 8 if rows == cols else 4] if rows else NAMES[:1]
    if list(game.symmetries) == ["all"] and rows:
        return list(range(len(fitting)))
    for name in game.symmetries:
        if not isinstance(name, str) or name not in fitting:
            choices = f'"all", or some of {", ".join(fitting[1:])}' if rows else "none, since it has no board"
            raise SparError(f"{game.name} lists the symmetry {name!r:.40}, and can have {choices}")
    return sorted({0, *map(NAMES.index, game.symmetries)})


def action_images(game: Declaration, index: int, rows: int, cols: int, action_planes: int) -> list[int]:
    """Where a symmetry sends each action."""
    actions = list(range(game.num_actions))
    if index == 0:
        return actions
    if game.transform_action:
        return _own_images(game, NAMES[index])
    if action_planes:
        on_board = np.arange(action_planes * rows * cols)
        images = np.argsort(transform(on_board.reshape(action_planes, rows, cols), index).ravel())
        return images.tolist() + actions[len(on_board) :]
    if game.num_actions == cols and NAMES[index] == "mirror":
        return actions[::-1]
    raise SparError(f"{game.name} has symmetries, and its actions are not squares; add transform_action()")


def _own_images(game: Declaration, name: str) -> list[int]:
    assert game.transform_action
    actions = list(range(game.num_actions))
    try:
        images = [int(game.transform_action(action, name)) for action in actions]
    except Exception as error:
        raise CodeError(f"{game.name}: transform_action() raised an exception\n{describe(error)}") from None
    if sorted(images) != actions:
        raise SparError(f"{game.name}: under {name}, transform_action() must send each action to one of its own")
    return images
