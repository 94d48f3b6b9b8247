"""Reading YAML as plain data, and remembering each key's line."""

import re
from pathlib import Path
from typing import Any

import yaml

from reelmill.errors import UserError
from reelmill.files import read_text

MAX_MEGABYTES = 1
MAX_DEPTH = 20
MAX_VALUES = 100_000

Place = tuple[str | int, ...]


class _Loader(yaml.SafeLoader):
    pass


# YAML 1.1 takes 1e-3 for text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]*\d[eE][-+]?\d+$"), "-+.0123456789")
# A folder may be called 2024-01-31.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {}
        self._overridden: list[Place] = []
        self._values = 0
        try:
            loader = _Loader(read_text(path, MAX_MEGABYTES))
            root = loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise UserError(f"{path} should hold settings such as `videos:` and `stages:`. See `reelmill init`.")
            self._walk(root, ())
            self.content: dict[Any, Any] = loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            cure = "Indent with spaces, and put text with special characters in single quotes."
            raise UserError(f"{path}{line}: not valid YAML: {error.problem}. {cure}") from None
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from None
        except RecursionError:
            raise UserError(f"{path} is nested more than {MAX_DEPTH} deep.") from None

    def override(self, text: str) -> None:
        """`stages.flow.preset=fast`. The value is YAML, and an empty one removes the setting."""
        name, has_value, written = text.partition("=")
        *parents, last = place = tuple(name.strip().split("."))
        if not has_value or not all(place):
            raise UserError(f'--set needs a key and a value, as in --set stages.flow.preset=fast, not "{text}".')
        try:
            value = yaml.load(written, _Loader)
        except (yaml.YAMLError, ValueError, RecursionError):
            raise UserError(f"--set {name}: the value is not valid YAML. Put it in double quotes.") from None
        section = self.content
        for depth, key in enumerate(parents, 1):
            if not isinstance(section.get(key) or {}, dict):
                raise UserError(f"--set {name}: {'.'.join(parents[:depth])} holds no settings. Set it as a whole.")
            # A copy, because a YAML anchor may share the section with other stages.
            section[key] = section = dict(section.get(key) or {})
        if written.strip():
            section[last] = value
        elif section.pop(last, None) is None:
            raise UserError(f"--set {name}= would remove a setting that {self.path} does not have. Check the name.")
        self._overridden.append(place)

    def complaint(self, place: Place, problem: str) -> str:
        """`stages.yaml:7: stages.flow.bound <problem>`."""
        if any(
            place[: len(each)] == each or (each[: len(place)] == place and place not in self._lines)
            for each in self._overridden
        ):
            return f"--set {'.'.join(map(str, place))} {problem}"
        known = next((place[:length] for length in range(len(place), 0, -1) if place[:length] in self._lines), None)
        line = f":{self._lines[known]}" if known else ""
        return f"{self.path}{line}: {'.'.join(map(str, place))} {problem}"

    def error(self, place: Place, problem: str) -> UserError:
        return UserError(self.complaint(place, problem))

    def _walk(self, node: yaml.Node, place: Place) -> None:
        self._values += 1
        if len(place) > MAX_DEPTH or self._values > MAX_VALUES:
            raise UserError(
                f"{self.path} is nested more than {MAX_DEPTH} deep, or expands to over {MAX_VALUES:,} values."
            )
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._walk(item, (*place, index))
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                child = (*place, str(key.value))
                if child in self._lines:
                    raise self.error(child, f"appears again on line {key.start_mark.line + 1}. Keep one of them.")
                self._lines[child] = key.start_mark.line + 1
                # Names such as `no` and `2024` stay text.
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    key.tag = "tag:yaml.org,2002:str"
                self._walk(value, child)
