"""Connect Four in plain Python: `spar train --game examples/python/connect_four.py:ConnectFour`."""

import sparzero

ROWS, COLS = 6, 7
DIRECTIONS = [(0, 1), (1, 0), (1, 1), (1, -1)]


class ConnectFour(sparzero.Game):
    """An action is a column. Row 0 is the top one."""

    num_players, num_actions, max_moves = 2, COLS, ROWS * COLS
    symmetries = ["mirror"]

    def __init__(self) -> None:
        # For each player, a board with a 1 where that player has a disc.
        self.discs = [[[0] * COLS for _ in range(ROWS)] for _ in range(2)]
        self.heights = [0] * COLS
        self.player = 0
        self.winner: int | None = None

    def current_player(self) -> int:
        return self.player

    def legal_actions(self) -> list[int]:
        return [col for col in range(COLS) if self.heights[col] < ROWS]

    def apply_action(self, action: int) -> None:
        self.heights[action] += 1
        row = ROWS - self.heights[action]
        self.discs[self.player][row][action] = 1
        for down, right in DIRECTIONS:
            if self._run(row, action, down, right) + self._run(row, action, -down, -right) >= 3:
                self.winner = self.player
        self.player = 1 - self.player

    def _run(self, row: int, col: int, down: int, right: int) -> int:
        """How many of the mover's discs follow a square without a gap, in one direction."""
        board = self.discs[self.player]
        count = 0
        row, col = row + down, col + right
        while 0 <= row < ROWS and 0 <= col < COLS and board[row][col]:
            count += 1
            row, col = row + down, col + right
        return count

    def is_terminal(self) -> bool:
        return self.winner is not None or sum(self.heights) == ROWS * COLS

    def returns(self) -> list[float]:
        if self.winner is None:
            return [0.0, 0.0]
        return [1.0, -1.0] if self.winner == 0 else [-1.0, 1.0]

    def observation(self) -> list[list[list[int]]]:
        return [self.discs[self.player], self.discs[1 - self.player]]

    def owner(self, square: int) -> int | None:
        row, col = divmod(square, COLS)
        return next((player for player in range(2) if self.discs[player][row][col]), None)

    def action_to_string(self, action: int) -> str:
        return str(action + 1)

    def __str__(self) -> str:
        symbols = [{0: "x", 1: "o", None: "."}[self.owner(square)] for square in range(ROWS * COLS)]
        return "\n".join(" ".join(symbols[row * COLS : (row + 1) * COLS]) for row in range(ROWS))
