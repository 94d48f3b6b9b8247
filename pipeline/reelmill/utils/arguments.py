"""Taking the arguments of calls in the forms in which people give them."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from reelmill.utils.files import AnyPath, user_path

Plugins = AnyPath | Sequence[AnyPath] | None
# Like {"stages.flow.preset": "fast"}, or the texts that `--set` takes.
Overrides = Mapping[str, Any] | Sequence[str]


def plain(value: Any) -> Any:
    """For NumPy's numbers, and for paths."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_names(names: Sequence[Any]) -> list[str]:
    """People pass a list as readily as several arguments. A mapping is `predict`'s stages with their paths."""
    flat = []
    for name in names:
        if isinstance(name, Mapping):
            flat += [f"{stage}={path}" for stage, path in name.items()]
        elif isinstance(name, list | tuple):
            flat += map(str, name)
        else:
            flat.append(str(name))
    return flat


def as_texts(overrides: Overrides | None) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={json.dumps(value, default=plain)}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


def as_paths(plugins: Plugins) -> list[Path]:
    return [
        user_path(each).absolute() for each in ([plugins] if isinstance(plugins, str | PathLike) else plugins or ())
    ]
