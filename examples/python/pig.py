"""Pig, the dice game of docs/python-tutorial.md."""

import sparzero

ROLL, HOLD = 0, 1


class Pig(sparzero.Game):
    """Roll a die as often as you dare. Holding banks the turn's total, and a 1 loses it. The first to the goal wins."""

    num_players, num_actions, max_moves = 2, 2, 1000

    def __init__(self, goal: int = 50) -> None:
        self.goal = goal
        self.scores = [0, 0]
        self.total = 0
        self.player = 0
        self.is_rolling = False

    def current_player(self) -> int:
        return sparzero.CHANCE if self.is_rolling else self.player

    def legal_actions(self) -> list[int]:
        return [ROLL, HOLD] if self.total else [ROLL]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [(face, 1 / 6) for face in range(1, 7)]

    def apply_action(self, action: int) -> None:
        if self.is_rolling:
            self.is_rolling = False
            self.total = 0 if action == 1 else self.total + action
        elif action == ROLL:
            self.is_rolling = True
        else:
            self.scores[self.player] += self.total
            self.total = 0
        if self.total == 0 and not self.is_rolling:
            self.player = 1 - self.player

    def is_terminal(self) -> bool:
        return self.scores[self.player] + self.total >= self.goal

    def returns(self) -> list[float]:
        return [1.0, -1.0] if self.player == 0 else [-1.0, 1.0]

    def observation(self) -> list[float]:
        mine, theirs = self.scores[self.player], self.scores[1 - self.player]
        return [mine / self.goal, theirs / self.goal, self.total / self.goal]

    def action_to_string(self, action: int) -> str:
        return str(action) if self.is_rolling else ["roll", "hold"][action]

    def __str__(self) -> str:
        return f"scores {self.scores}, player {self.player} has {self.total} at stake"
