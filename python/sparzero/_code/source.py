"""`FILE.py:CLASS`: the place of a game or a network, and running the file to get it."""

import importlib
import re
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparzero._code import pickling
from sparzero.errors import CodeError, SparError, describe

PICKLE = ".pickle"

# Each file that has been run, with the bytes that it had.
_modules: dict[Path, tuple[bytes, types.ModuleType]] = {}
_is_loading = False


class _ScriptBegins(BaseException):
    """Ends the loading of a script at the point where it starts to train."""


def stop_if_loading() -> None:
    """A script may define a game and then train it, with no guard. Loading it must only define the game."""
    if _is_loading:
        raise _ScriptBegins


@dataclass(frozen=True)
class Source:
    path: Path
    attribute: str
    # `KEY=VALUE,...`, or empty.
    options: str = ""

    @staticmethod
    def parse(text: str) -> "Source":
        parts = re.fullmatch(r"(.+\.(?i:py|pickle)):([\w.]+)(?:,(.*))?", text, re.DOTALL)
        if not parts:
            raise SparError(f"expected a file and the name of a class in it, such as rules.py:Nim, and not {text!r}")
        return Source(Path(parts[1]).expanduser().absolute(), parts[2], parts[3] or "")

    @staticmethod
    def of(value: Any, options: str, folder: Path, name: str) -> "Source":
        """The file of an importable class. Anything else is pickled into the folder, as `name`."""
        if isinstance(value, type) and pickling.is_importable(value):
            path = Path(getattr(sys.modules[value.__module__], "__file__", None) or "")
            if path.suffix == ".py" and path.is_file():
                return Source(path.absolute(), value.__qualname__, options)
        path = folder / (name + PICKLE)
        path.write_bytes(pickling.dumps(value))
        return Source(path, name, options)

    def __str__(self) -> str:
        return ",".join(filter(None, [f"{self.path}:{self.attribute}", self.options]))

    def load(self) -> Any:
        """Runs the file, and returns the class. A pickle holds just that one value."""
        if not self.path.is_file():
            raise SparError(f"{self.path} is not a file")
        try:
            if self.path.suffix == PICKLE:
                return pickling.loads(self.path.read_bytes())
            value = _run(self.path.resolve())
        except SparError:
            raise
        except (Exception, SystemExit) as error:
            raise CodeError(f"cannot load {self.path}\n{describe(error)}") from None
        for part in self.attribute.split("."):
            if not hasattr(value, part):
                classes = ", ".join(_own_classes(value)) or "none"
                raise SparError(f"{self.path} defines no {self.attribute}; its classes are: {classes}")
            value = getattr(value, part)
        return value


def _own_classes(owner: Any) -> list[str]:
    items = vars(owner).items()
    return [name for name, value in items if isinstance(value, type) and value.__module__ == owner.__name__]


def _run(path: Path) -> types.ModuleType:
    global _is_loading
    code = path.read_bytes()
    if path in _modules and _modules[path][0] == code:
        return _modules[path][1]
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    # As when Python runs a script, the file can import its neighbours.
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    parts = path.relative_to(root).with_suffix("").parts
    was_loading = _is_loading
    _is_loading = True
    try:
        if len(parts) > 1:
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        else:
            module = _run_alone(path, code)
    except _ScriptBegins:
        raise SparError(f'{path} trains when it is imported; put that under `if __name__ == "__main__":`') from None
    finally:
        _is_loading = was_loading
    _modules[path] = (code, module)
    return module


def _run_alone(path: Path, code: bytes) -> types.ModuleType:
    """Runs a file that belongs to no package, whatever its name."""
    name = path.stem
    while name in sys.modules:
        name += "_"
    module = types.ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module
    try:
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    except _ScriptBegins:
        pass
    except BaseException:
        del sys.modules[name]
        raise
    return module
