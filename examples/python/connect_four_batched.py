"""Connect Four on NumPy arrays, many positions at a time."""

import numpy as np
import sparzero
from numpy.typing import NDArray

ROWS, COLS = 6, 7
# A bitboard has a bit for each square, column by column from the bottom, and one more above each column.
STRIDE = ROWS + 1
BIT_OF_SQUARE = np.array([[col * STRIDE + ROWS - 1 - row for col in range(COLS)] for row in range(ROWS)])
# How many bits apart neighbours are: in a column, in a row, and on each diagonal.
DIRECTIONS = np.array([1, STRIDE, STRIDE - 1, STRIDE + 1])


class ConnectFour(sparzero.BatchedGame):
    """An action is a column."""

    num_players, num_actions, max_moves = 2, COLS, ROWS * COLS
    symmetries = ["mirror"]

    def __init__(self, n: int) -> None:
        # The discs of the player to move, and then the opponent's.
        self.bitboards = np.zeros((n, 2), np.int64)
        self.heights = np.zeros((n, COLS), np.int64)
        self.player = np.zeros(n, np.int64)
        self.is_won = np.zeros(n, bool)

    def current_player(self) -> NDArray[np.int64]:
        return self.player

    def legal_actions(self) -> NDArray[np.bool_]:
        return self.heights < ROWS

    def apply_action(self, actions: NDArray[np.int64]) -> None:
        games = np.arange(len(actions))
        discs = self.bitboards[:, 0] | (1 << (actions * STRIDE + self.heights[games, actions]))
        self.heights[games, actions] += 1
        pairs = discs[:, None] & (discs[:, None] >> DIRECTIONS)
        self.is_won = (pairs & (pairs >> 2 * DIRECTIONS)).any(axis=1)
        self.bitboards[:, 0] = self.bitboards[:, 1]
        self.bitboards[:, 1] = discs
        self.player ^= 1

    def is_terminal(self) -> NDArray[np.bool_]:
        return self.is_won | (self.heights.sum(axis=1) == ROWS * COLS)

    def returns(self) -> NDArray[np.int64]:
        # Whoever is to move in a game that has been won has lost it.
        first_players = self.is_won * (2 * self.player - 1)
        return first_players[:, None] * np.array([1, -1])

    def observation(self) -> NDArray[np.int64]:
        return (self.bitboards[:, :, None, None] >> BIT_OF_SQUARE) & 1

    def action_to_string(self, action: int) -> str:
        return str(action + 1)
