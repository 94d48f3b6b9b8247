"""`--set stages.flow.preset=fast`. The value is YAML, and an empty one removes the setting."""

from copy import copy
from typing import Any

import yaml

from reelmill.config.loader import Loader
from reelmill.errors import UserError, suggestion


def apply_override(content: dict[str, Any], text: str) -> tuple[str, ...]:
    """Return the setting's place."""
    name, has_value, written = text.partition("=")
    *parents, last = place = tuple(name.strip().split("."))
    if not has_value or not all(place):
        raise UserError(f'--set needs a key and a value, as in --set stages.flow.preset=fast, not "{text}".')
    try:
        value = yaml.load(written, Loader)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"--set {name}: the value is not valid YAML. Put it in double quotes.") from None
    section = content
    for depth, key in enumerate(parents, 1):
        if not isinstance(section.get(key) or {}, dict):
            raise UserError(f"--set {name}: {'.'.join(parents[:depth])} holds no settings. Set it as a whole.")
        if depth == 2 and key not in section and last not in ("op", "inputs"):
            raise UserError(f'--set {name}: there is no "{key}" in {parents[0]}. {suggestion(key, section)}')
        # A copy, because a YAML anchor may share the section with other stages.
        section[key] = copy(section.get(key) or {})
        section = section[key]
    if written.strip():
        section[last] = value
    elif section.pop(last, None) is None:
        raise UserError(f"--set {name}= would remove a setting that the file does not have. Check the name.")
    return place
