"""Reading YAML as plain data, and remembering each key's line."""

import re
from pathlib import Path
from typing import Any

import yaml

from reelmill.config.loader import Loader
from reelmill.config.overrides import apply_override
from reelmill.errors import UserError
from reelmill.utils.files import read_text

MAX_MEGABYTES = 1
MAX_DEPTH = 20
MAX_VALUES = 100_000

Place = tuple[str | int, ...]


class YamlFile:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """With a `text`, the path is only for messages, and for where relative paths start."""
        self.path = path
        self._lines: dict[Place, int] = {}
        self._overridden: list[Place] = []
        self._values = 0
        text = read_text(path, MAX_MEGABYTES) if text is None else text
        # Web pages and word processors put no-break spaces in what is copied from them.
        text = re.sub("(?m)^[ \xa0]+|[:,]\xa0", lambda found: found[0].replace("\xa0", " "), text)
        try:
            loader = Loader(text)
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
        self._overridden.append(apply_override(self.content, text))

    def complaint(self, place: Place, problem: str) -> str:
        """`stages.yaml:7: stages.flow.bound <problem>`."""
        is_new_section = place[:-1] not in self._lines and len(place) > 1
        if any(
            place[: len(each)] == each or (is_new_section and each[: len(place) - 1] == place[:-1])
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
