"""Changing settings in a config's text, and leaving its comments and layout as they are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from reelmill.config.loader import Loader
from reelmill.config.overrides import apply_override


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


def with_overrides(text: str, overrides: Sequence[str]) -> str:
    """`text` must end with a new line."""
    before = yaml.load(text, Loader)
    after = yaml.load(text, Loader)
    for override in overrides:
        apply_override(after, override)
    root = yaml.compose(text, Loader)
    assert isinstance(root, yaml.MappingNode)
    edits = list(_edits(text, root, before, after))
    # From the end, so that the places of the others still hold.
    for start, stop, replacement in reversed(edits):
        text = text[:start] + replacement + text[stop:]
    return text


def _edits(text: str, section: yaml.MappingNode, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Edit]:
    """In the text's order. `section` has one key a line."""
    for key, value in section.value:
        name = key.value
        if name not in after:
            yield Edit(key.start_mark.index - key.start_mark.column, _line_end(text, value), "")
        elif after[name] == before[name]:
            continue
        elif _is_block(value) and isinstance(after[name], dict) and after[name] and isinstance(before[name], dict):
            yield from _edits(text, value, before[name], after[name])
        else:
            yield Edit(key.end_mark.index, _end(value), f": {_on_one_line(after[name])}")
    indent = " " * section.start_mark.column
    end = _line_end(text, section)
    for name in after:
        if name not in before:
            yield Edit(end, end, f"{indent}{_on_one_line(name)}: {_on_one_line(after[name])}\n")


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode) and not node.flow_style


def _end(node: yaml.Node) -> int:
    """A block's own mark lies after the comments that follow it."""
    return _end(node.value[-1][1]) if _is_block(node) else node.end_mark.index


def _line_end(text: str, node: yaml.Node) -> int:
    return text.index("\n", _end(node)) + 1


class _Dumper(yaml.SafeDumper):
    # It must quote whatever the loader would not take for text.
    yaml_implicit_resolvers = Loader.yaml_implicit_resolvers


def _on_one_line(value: Any) -> str:
    listed = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return listed.strip()[1:-1]
