"""An agent as one of OpenSpiel's bots. Only `Agent.as_bot` imports this, since it needs OpenSpiel."""

from typing import Any

import pyspiel

from sparzero.agent import Agent


class AgentBot(pyspiel.Bot):
    """It keeps nothing from move to move, so it needs no news of a game but the position."""

    def __init__(self, agent: Agent) -> None:
        pyspiel.Bot.__init__(self)
        self._agent = agent

    def step(self, state: Any) -> int:
        return self._agent.act(state)

    def provides_policy(self) -> bool:
        return True

    def get_policy(self, state: Any) -> list[tuple[int, float]]:
        return self.step_with_policy(state)[0]

    def step_with_policy(self, state: Any) -> tuple[list[tuple[int, float]], int]:
        analysis = self._agent.analyze(state)
        return list(analysis.policy.items()), analysis.action

    def restart(self) -> None:
        pass

    def restart_at(self, state: Any) -> None:
        pass
