"""The entry points of spar's programs, and the command lines that start them."""

import faulthandler
import os
import signal
import site
import sys
import sysconfig
import threading
from pathlib import Path
from typing import NoReturn

from sparzero import _native

# A program that is started with this variable stops once its standard input closes, as it does when its parent dies.
FOLLOW_PARENT = "SPAR_FOLLOW_PARENT"


def command(program: str) -> list[str]:
    """The words that start a program in a new interpreter. -P keeps the working directory off the module path."""
    return [sys.executable, "-P", "-c", f"import {__name__} as programs; programs.named()", program]


def users_module_path() -> list[str]:
    """The folders of `sys.path` that a new interpreter would lack, such as the script's own."""
    standard = Path(sysconfig.get_path("stdlib"))
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    paths = (os.path.abspath(entry) for entry in sys.path)
    return [
        path
        for path in paths
        if os.path.exists(path) and path not in installed and not Path(path).is_relative_to(standard)
    ]


def environment() -> dict[str, str]:
    """The variables with which such a program can import whatever this process can."""
    own = users_module_path()
    return os.environ | {"PYTHONPATH": os.pathsep.join(own)} if own else dict(os.environ)


def spar() -> NoReturn:
    _run("spar", sys.argv[1:])


def server() -> NoReturn:
    _run("spar-server", sys.argv[1:])


def selfplay() -> NoReturn:
    _run("spar-selfplay", sys.argv[1:])


def optimizer() -> NoReturn:
    _run("spar-optimizer", sys.argv[1:])


def evaluator() -> NoReturn:
    _run("spar-evaluator", sys.argv[1:])


def named() -> NoReturn:
    """The program that the first argument names."""
    _run(sys.argv[1], sys.argv[2:])


def _run(program: str, arguments: list[str]) -> NoReturn:
    # Python's own handler would only set a flag, which nothing looks at while the program runs.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    # Standard output carries protocols and files, which a `print` in a game's rules must not disturb.
    sys.stdout = sys.stderr
    if os.environ.pop(FOLLOW_PARENT, None):
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    status = _native.main([program, *arguments])
    try:
        sys.stderr.flush()
    finally:
        # spar's threads may still be calling Python, so the interpreter must not be taken down under them.
        os._exit(status)


def _stop_when_input_closes() -> None:
    while os.read(0, 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
