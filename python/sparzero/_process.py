"""`spar train` in a process of its own, so that a crash in a game's rules cannot take a notebook down with it."""

import collections
import json
import queue
import signal
import subprocess
import tempfile
import threading

from sparzero import _programs

_DASHBOARD = "dashboard: "
_CRASHED_CHILD = "a self-play process ended abruptly"
_KEPT_LINES = 200
_USAGE_ERROR = 2


class TrainingProcess:
    def __init__(self, arguments: list[str], folder: tempfile.TemporaryDirectory[str]) -> None:
        """The folder holds the code that the arguments name, and is removed when the process has ended."""
        self.url: str | None = None
        # What the game's code has printed, and spar's warnings.
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._errors: list[str] = []
        self._last_lines: collections.deque[str] = collections.deque(maxlen=_KEPT_LINES)
        self._was_asked_to_stop = False
        self._folder = folder
        self._process = subprocess.Popen(
            [*_programs.command("spar"), "train", "--log-format=json", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=_programs.environment() | {_programs.FOLLOW_PARENT: "1", "SPAR_LOG": ""},
            # Ctrl-C then reaches only this process, which passes it on once.
            start_new_session=True,
        )
        # Not the thread's own `join`, which takes the thread for ended if Ctrl-C interrupts it.
        self._has_ended = threading.Event()
        threading.Thread(target=self._read, name="sparzero-log", daemon=True).start()

    def _read(self) -> None:
        """Its standard error closes once it and all of its own children have ended."""
        try:
            with self._folder, self._process:
                assert self._process.stderr
                for line in self._process.stderr:
                    self._take(line.rstrip("\n"))
                # Leaving the block closes its input, which would ask a process that is still ending to stop.
                self._process.wait()
        finally:
            self._has_ended.set()

    def _take(self, line: str) -> None:
        try:
            entry = json.loads(line)
            level, message = entry["level"], entry["message"]
        except (ValueError, TypeError, KeyError):
            self._last_lines.append(line)
            self.lines.put(line)
            return
        if level == "ERROR":
            self._errors.append(message)
        elif level == "WARN":
            self.lines.put(f"warning: {message}")
        elif message.startswith(_DASHBOARD):
            self.url = message.removeprefix(_DASHBOARD)
            self.lines.put(message)

    def wait(self, seconds: float | None) -> bool:
        """Whether it has ended, after waiting at most this long for that."""
        return self._has_ended.wait(seconds)

    def ask_to_stop(self) -> None:
        self._was_asked_to_stop = True
        self._process.terminate()

    def kill(self) -> None:
        self._was_asked_to_stop = True
        self._process.kill()

    def failure(self) -> str | None:
        """Once it has ended, what went wrong."""
        status = self._process.returncode
        # Until it has set itself up, the signal simply ends it.
        if status == 0 or (self._was_asked_to_stop and -status in (signal.SIGTERM, signal.SIGKILL)):
            return None
        if self._errors and status > 0 and _CRASHED_CHILD not in self._errors[-1]:
            return self._errors[-1]
        # Code that cannot be loaded is reported before the log has its format.
        _, is_reported, report = "\n".join(["", *self._last_lines]).partition("\nerror: ")
        if is_reported and status == _USAGE_ERROR:
            return report
        ending = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        # What a process has said before it crashed is all that there is to go on.
        return "\n".join([f"the training process {ending}", *self._last_lines, *self._errors])
