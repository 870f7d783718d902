"""Shows how training goes: as a bar in a terminal or a notebook, and as occasional lines anywhere else."""

import shutil
import sys
import time

from sparzero.run import Status

_BAR_WIDTH = 20
_LOG_SECONDS = 10.0


class Progress:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        # Notebooks redraw a line after a carriage return too, and colour standard error as if it were a failure.
        self._is_notebook = "ipykernel" in sys.modules
        self._stream = sys.stdout if self._is_notebook else sys.stderr
        self._start = time.monotonic()
        self._logged = self._start
        # The length of the bar that is on the screen.
        self._shown = 0

    def say(self, line: str) -> None:
        """Prints a line above the bar."""
        if self._shown:
            line = "\r" + line.ljust(self._shown)
        self._shown = 0
        print(line, file=self._stream, flush=True)

    def show(self, status: Status) -> None:
        now = time.monotonic()
        if self._is_terminal or self._is_notebook:
            self._draw(_bar(now - self._start, status.seconds_left) + summary(status))
        elif now - self._logged >= _LOG_SECONDS:
            self._logged = now
            self.say(summary(status))

    def _draw(self, line: str) -> None:
        if self._is_terminal:
            line = line[: shutil.get_terminal_size().columns - 1]
        print("\r" + line.ljust(self._shown), end="", file=self._stream, flush=True)
        self._shown = len(line)


def _bar(elapsed: float, left: float | None) -> str:
    if left is None:
        return ""
    filled = round(_BAR_WIDTH * elapsed / max(elapsed + left, 1e-9))
    return f"[{'#' * filled}{'-' * (_BAR_WIDTH - filled)}] {_clock(left)} left | "


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02}"


def summary(status: Status) -> str:
    parts = [f"{status.games:,} games", f"{status.steps:,} steps", f"champion {status.champion}"]
    if status.mean_return is not None:
        parts.append(f"mean return {status.mean_return:.3g}")
    elif status.elo is not None:
        parts.append(f"{status.elo:.0f} Elo")
    return " | ".join(parts)
