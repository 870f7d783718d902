"""Trains a run."""

import datetime
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sparzero import _games, _networks, _progress, _settings
from sparzero._code import source
from sparzero._code.source import Source
from sparzero._process import TrainingProcess
from sparzero._rules import naming
from sparzero.errors import SparError, TrainingError
from sparzero.run import Run, Status

Callback = Callable[["Training", Status], object]
"""Called about once a second while a run trains, and once more at its end."""

_POLL_SECONDS = 1.0


class Training(Run):
    """A run that `train` has started. It has all the methods of `Run`, which also work while it trains."""

    _process: TrainingProcess
    _follower: threading.Thread | None = None
    _callback_error: BaseException | None = None

    @property
    def url(self) -> str | None:
        """The dashboard's address, while the run trains."""
        return self._process.url if self.is_training else None

    @property
    def is_training(self) -> bool:
        """Whether its processes are still at work."""
        return not self._process.wait(0)

    def stop(self) -> None:
        """Saves the run and ends training. `train` resumes it. A callback may call this."""
        self._process.ask_to_stop()
        self._process.wait(None)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for training to end, and says whether it has. It raises `TrainingError` if that was a failure."""
        if not self._process.wait(timeout):
            return False
        if self._follower and self._follower is not threading.current_thread():
            self._follower.join()
        if self._callback_error:
            raise self._callback_error
        if failure := self._process.failure():
            raise TrainingError(failure)
        return True

    def _follow(self, callbacks: list[Callback], progress: _progress.Progress | None) -> None:
        """Reports on the run until it ends."""
        has_ended = False
        while not has_ended:
            has_ended = self._process.wait(_POLL_SECONDS)
            while not self._process.lines.empty():
                line = self._process.lines.get()
                if progress:
                    progress.say(line)
            if self._process.url is None or (has_ended and self._process.failure()):
                continue
            status = self.status()
            if progress and has_ended:
                progress.say(_progress.summary(status))
            elif progress:
                progress.show(status)
            for callback in callbacks:
                callback(self, status)

    def _follow_in_background(self, callbacks: list[Callback], progress: _progress.Progress | None) -> None:
        try:
            self._follow(callbacks, progress)
        except BaseException as error:
            self._callback_error = error
            self.stop()

    def _follow_here(self, callbacks: list[Callback], progress: _progress.Progress | None) -> None:
        try:
            try:
                self._follow(callbacks, progress)
            except KeyboardInterrupt:
                if progress:
                    progress.say("saving the run; Ctrl-C again ends it at once")
            finally:
                self.stop()
        except KeyboardInterrupt:
            self._process.kill()
            raise
        self.wait()


def train(
    game: _games.GameLike | None = None,
    *,
    run: str | os.PathLike[str] | None = None,
    time: str | float | datetime.timedelta | None = None,
    options: Mapping[str, Any] | None = None,
    network: _networks.NetworkLike | None = None,
    device: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    listen: str = "127.0.0.1:0",
    background: bool = False,
    callbacks: Iterable[Callback] = (),
    progress: bool | None = None,
) -> Training:
    """Trains a game by self-play, on every core. A run that exists is resumed. Ctrl-C saves it and returns.

    Args:
        game: A subclass of `Game` or `BatchedGame`, a `pyspiel.Game`, or what `--game` takes. A run that exists
            remembers its own.
        run: The run's directory. By default it is in `runs`, and named after the game.
        time: How long to train, such as "90s", "10m" or a number of seconds. By default, until it is stopped.
        options: Keyword arguments for the game's `__init__`: numbers, bools or strings.
        network: A `torch.nn.Module`, or its class, to train in place of the built-in network. See `sparzero.torch`.
        device: "auto", "cpu", "cuda" or "cuda:N". A GPU needs PyTorch.
        settings: Such as {"selfplay.simulations": 32}. `spar config` lists them.
        threads: How many cores to use.
        listen: The dashboard's address. Port 0 is any that is free.
        background: Return once training has begun. It goes on until its time is up, `stop` is called, or this
            process ends.
        callbacks: Functions that are given the run and its status about once a second. If one raises an exception,
            training stops, and the exception is raised here, or by `wait`.
        progress: Whether to show a progress bar and warnings. By default, only in the foreground.

    Raises:
        TrainingError: The game, the network or a setting is wrong, or training has failed.
    """
    source.stop_if_loading()
    folder = tempfile.TemporaryDirectory(prefix="sparzero-")
    path = _default_path(game, options) if run is None else Path(run)
    flags = {
        "run": path.absolute(),
        "game": None if game is None else _game_flag(game, options, Path(folder.name)),
        "network": None if network is None else _network_flag(network, Path(folder.name)),
        "time": _duration(time),
        "device": device,
        "threads": threads,
        "listen": listen,
    }
    arguments = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
    arguments += [f"--set={assignment}" for assignment in _settings.assignments(settings or {})]

    training = Training(path, game=game, options=options, network=network)
    training._process = TrainingProcess(arguments, folder)
    shown = _progress.Progress() if (not background if progress is None else progress) else None
    if not background:
        training._follow_here(list(callbacks), shown)
        return training
    try:
        while training._process.url is None and not training.wait(0.05):
            pass
    except KeyboardInterrupt:
        training.stop()
        raise
    follow_arguments = (list(callbacks), shown)
    training._follower = threading.Thread(target=training._follow_in_background, args=follow_arguments, daemon=True)
    training._follower.start()
    return training


def _game_flag(game: _games.GameLike, options: Mapping[str, Any] | None, folder: Path) -> str:
    if isinstance(game, type):
        return str(Source.of(game, naming.format_options(options or {}), folder, "game"))
    return _games.flag_of(game, options)


def _network_flag(network: _networks.NetworkLike, folder: Path) -> str:
    return network if isinstance(network, str) else str(Source.of(network, "", folder, "network"))


def _default_path(game: _games.GameLike | None, options: Mapping[str, Any] | None) -> Path:
    """The directory that `spar train` would choose."""
    if game is None:
        raise SparError("say which game to train, or which run to resume with run=")
    name = naming.game_name(game, options or {}) if isinstance(game, type) else _games.resolve(game, options).rules.name
    return Path("runs", re.sub(r"[^\w.]", "-", name))


def _duration(time: str | float | datetime.timedelta | None) -> str | None:
    if isinstance(time, datetime.timedelta):
        time = time.total_seconds()
    return time if time is None or isinstance(time, str) else f"{round(time * 1000)}ms"
