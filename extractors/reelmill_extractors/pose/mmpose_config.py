"""Finding an mmpose config, and making sure that it is only data: mmpose runs its configs as Python."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from reelmill.errors import UserError, suggestion
from reelmill.utils.files import file_digest, json_digest, read_text
from reelmill.weights import Identity

MAX_BASES = 50
PLAIN_CALLS = {"dict", "list", "tuple", "range", "len", "int", "float", "sum", "min", "max"}
PLAIN_NODES = (
    *(ast.Module, ast.Assign, ast.Expr, ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Dict, ast.Call, ast.keyword),
    *(ast.BinOp, ast.UnaryOp, ast.Subscript, ast.Slice, ast.ListComp, ast.comprehension, ast.JoinedStr),
    *(ast.FormattedValue, ast.Starred, ast.operator, ast.unaryop, ast.expr_context),
)
PLAIN_CURE = "Save it as plain data with mmengine's Config.fromfile(...).dump(...), or name one of mmpose's own."


def own_configs() -> Path:
    """The folder of the installed mmpose's configs, which are as trusted as its code."""
    package = find_spec("mmpose")
    if not package or not package.origin:
        raise UserError("This stage needs the mmpose package. docs/operators.md says how to install it.")
    return (Path(package.origin).parent / ".mim" / "configs").resolve()


def _with_bases(path: Path, depth: int = 0) -> Iterator[Path]:
    """The file and those that it inherits from, each checked."""
    text = read_text(path, 1)
    is_trusted = path.resolve().is_relative_to(own_configs())
    try:
        tree = ast.parse(text)
        statements = (node for node in tree.body if isinstance(node, ast.Assign))
        bases = [ast.literal_eval(node.value) for node in statements if ast.unparse(node.targets[0]) == "_base_"]
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not an mmpose config: {error}") from None
    # mmengine pastes text into {{...}} before it runs the file, and reads the file in the encoding that it declares.
    if not is_trusted and (
        depth > MAX_BASES or path.suffix != ".py" or "{{" in text or re.search(r"coding[:=](?! ?utf-?8\s)", text)
    ):
        raise UserError(f"{path} is not a plain .py config. {PLAIN_CURE}")
    for node in [] if is_trusted else ast.walk(tree):
        is_odd_call = isinstance(node, ast.Call) and ast.unparse(node.func) not in PLAIN_CALLS
        is_odd_name = isinstance(node, ast.Name) and (
            node.id.startswith("__")
            or node.id == "custom_imports"
            or (node.id in PLAIN_CALLS and not isinstance(node.ctx, ast.Load))
        )
        # min(..., key=...) would call what it is given.
        is_odd_keyword = isinstance(node, ast.Call) and node.keywords and ast.unparse(node.func) != "dict"
        if is_odd_call or is_odd_name or is_odd_keyword or not isinstance(node, PLAIN_NODES):
            raise UserError(f"{path}:{getattr(node, 'lineno', 1)}: this line would run code. {PLAIN_CURE}")
    yield path
    for base in (name for value in bases for name in ([value] if isinstance(value, str) else value)):
        inherited = own_configs() / base.removeprefix("mmpose::") if base.startswith("mmpose::") else path.parent / base
        yield from _with_bases(inherited, depth + 1)


@dataclass(frozen=True)
class MmposeConfig:
    """Enters the key by content, as weights do."""

    label: str
    folder: Path

    def identify(self, remembered: Identity | None) -> Identity:
        try:
            return {"id": f"sha256:{json_digest([file_digest(path) for path in _with_bases(self._find())])}"}
        except UserError:
            if remembered:
                return remembered
            raise

    def fetch(self, identity: Identity) -> Path:
        return next(iter(list(_with_bases(self._find()))))

    def _find(self) -> Path:
        if (path := self.folder / Path(self.label).expanduser()).is_file():
            return path
        own = {path.stem: path for path in own_configs().rglob("*.py")}
        if (name := self.label.removesuffix(".py")) not in own:
            raise UserError(f'{path} is no file, and mmpose has no config "{name}". {suggestion(name, own)}')
        return own[name]
