"""Operators from a user's own file. Only a command's option or a call's argument names one, and never a config."""

import copyreg
import hashlib
import pickle
import re
import sys
import traceback
from collections.abc import Iterable
from functools import cache
from os import PathLike
from types import ModuleType
from typing import Any, NamedTuple

from reelmill.errors import UserError, first_line
from reelmill.operators import Consumer, Operator, installed_operators
from reelmill.utils.files import read_text, user_path

MAX_MEGABYTES = 10

Operators = dict[str, type[Operator]]


class Plugin(NamedTuple):
    """Its code travels with its operators, so a worker runs what entered the key, and needs no file."""

    path: str
    code: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code.encode()).hexdigest()


_PLUGIN_OF: dict[type[Operator], Plugin] = {}


def plugin_of(operator: Operator) -> Plugin | None:
    return _PLUGIN_OF.get(type(operator))


def load_plugins(paths: Iterable[str | PathLike[str]]) -> Operators:
    """By the name that a stage's `op` gives: `moving_colour` for the class `MovingColour`."""
    operators: Operators = {}
    for path in dict.fromkeys(map(user_path, paths)):
        if not path.is_file():
            raise UserError(f"There is no plugin {path}. Name the Python file that holds your operators.")
        for name, operator in _operators(Plugin(str(path), read_text(path, MAX_MEGABYTES))).items():
            if name in operators or name in installed_operators():
                raise UserError(f'{path}: there is an operator "{name}" already. Rename {operator.__name__}.')
            operators[name] = operator
    return operators


@cache
def _operators(plugin: Plugin) -> Operators:
    module = _executed(plugin)
    classes = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__]
    own = [each for each in classes if issubclass(each, Operator)]
    operators = {}
    for each in own:
        lacking = sorted(each.__abstractmethods__)
        lacking += [name for name in ("version", "gives") if not hasattr(each, name)]
        lacking += ["takes"] if issubclass(each, Consumer) and not hasattr(each, "takes") else []
        if not lacking:
            operators[re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", each.__name__).lower()] = each
            _PLUGIN_OF[each] = plugin
            copyreg.pickle(each, _reduced)
        # A base class may leave things to the others.
        elif not each.__subclasses__():
            raise UserError(
                f"{plugin.path}: {each.__name__} lacks `{lacking[0]}`, which such an operator needs. Add it."
            )
    if not operators:
        raise UserError(f"{plugin.path} holds no operator. Derive a class from reelmill.operators.Transform.")
    return operators


def _executed(plugin: Plugin) -> ModuleType:
    """From the text, since Python's cache of bytecode misses an edit of the same size within the same second."""
    module = ModuleType(f"reelmill_plugin_{plugin.digest[:16]}")
    module.__file__ = plugin.path
    sys.modules[module.__name__] = module
    try:
        exec(compile(plugin.code, plugin.path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == plugin.path]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise UserError(
            f"{plugin.path}:{line}: {type(error).__name__}: {first_line(error)}. Correct the plugin."
        ) from None
    return module


def _reduced(operator: Operator) -> tuple[Any, ...]:
    """The inner pickle names the plugin's classes, so it can be read only once the plugin has run."""
    return _rebuilt, (plugin_of(operator), pickle.dumps((type(operator), operator.__getstate__())))


def _rebuilt(plugin: Plugin, pickled: bytes) -> Operator:
    _operators(plugin)
    operator_class, state = pickle.loads(pickled)
    operator: Operator = operator_class.__new__(operator_class)
    operator.__setstate__(state)
    return operator
