"""A model behind `spar engine --protocol json`."""

import json
import subprocess
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from spar_cli import command

Answer = dict[str, Any]


class JsonEngine:
    """One process that searches on one thread."""

    def __init__(self, model: Path, sims: int) -> None:
        line = command("engine", model, "--protocol=json", "--threads=1", "--device=cpu")
        self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdin and self.process.stdout
        self.requests = self.process.stdin
        self.answers = self.process.stdout
        self.sims = sims

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, position: str, moves: Sequence[str] = ()) -> Answer:
        """The answer for the position after these moves, which may be an error."""
        self._send([(position, moves)])
        return self._receive()

    def ask_all(self, positions: Sequence[str]) -> list[Answer]:
        """Another thread writes the requests, so that the engine never waits and neither pipe fills up."""
        writer = threading.Thread(target=self._send, args=([(text, ()) for text in positions],), daemon=True)
        writer.start()
        answers = [self._receive() for _ in positions]
        writer.join()
        return answers

    def _send(self, requests: Iterable[tuple[str, Sequence[str]]]) -> None:
        try:
            for position, moves in requests:
                print(json.dumps({"position": position, "moves": moves, "sims": self.sims}), file=self.requests)
            self.requests.flush()
        except BrokenPipeError:
            pass  # Reading the answer reports that the engine has ended.

    def _receive(self) -> Answer:
        line = self.answers.readline()
        if not line:
            raise SystemExit(f"spar engine ended with status {self.process.wait()}")
        return json.loads(line)


def accepted(answer: Answer, request: object) -> Answer:
    """Ends the script if the answer is an error."""
    if "error" in answer:
        raise SystemExit(f"spar engine refuses {request}: {answer['error']}")
    return answer
