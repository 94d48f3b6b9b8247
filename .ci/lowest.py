"""Print each dependency pinned to its stated lower bound. A resolver alone would quietly raise some of them."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
    print(re.sub(r">=([^,;]+)(,[^;]+)?", r"==\1", requirement))
