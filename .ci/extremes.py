"""Try both ends of what reelmill supports, each in a fresh environment, with the demo and the decoding tests.

One end is the oldest Python at hand with every dependency at its stated lower bound. The other is the newest of both.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = Path(sys.executable).with_name("uv")
TESTS = [
    "tests/extractors/video",
    "tests/extractors/audio",
    "tests/pipeline/storage/test_faults.py",
    "tests/extractors/networks",
    "tests/extractors/test_early_checkpoints.py",
    "tests/extractors/backbones/test_image_features.py",
    "tests/extractors/backbones/test_hub_models.py",
    "tests/extractors/pose/test_hrnet.py",
]


def run(*command: object) -> str:
    words = list(map(str, command))
    result = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{result.stdout}")
    return result.stdout


def pythons() -> list[str]:
    """The supported ones that uv or pyenv knows of, oldest first."""
    listed = subprocess.check_output([UV, "python", "list", "--only-installed", "--output-format", "json", "-q"])
    versions = {each["path"]: each["version"] for each in json.loads(listed) if each["implementation"] == "cpython"}
    if shutil.which("pyenv"):
        folders = Path(run("pyenv", "root").strip(), "versions").iterdir()
        versions |= {str(folder / "bin/python"): folder.name for folder in folders}
    releases = {path: numbers(version) for path, version in versions.items() if re.fullmatch(r"[\d.]+", version)}
    oldest = numbers(PROJECT["requires-python"].removeprefix(">="))
    return sorted((path for path in releases if releases[path] >= oldest), key=releases.__getitem__)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def lowest_requirements() -> list[str]:
    """Pinned, because a resolver would quietly raise a bound that cannot be met."""
    requirements = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["test"]
    return [re.sub(r">=([^,;]+)(,[^;]+)?", r"==\1", requirement) for requirement in requirements]


def check(python: str, pins: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(folder, "venv/bin")
        run(UV, "venv", "--python", python, programs.parent)
        run(UV, "pip", "install", "--python", programs / "python", ".[test]", *pins)
        run(programs / "reelmill", "demo", Path(folder, "demo"))
        output = run(programs / "pytest", "-q", "-n0", "-p", "no:cacheprovider", *TESTS)
        summary = re.findall(r"\d+ passed.*", output)[-1]
        version = run(programs / "python", "--version").strip()
    return f"{version}, {'lowest' if pins else 'newest'} dependencies: the demo ran; {summary}"


if __name__ == "__main__":
    found = pythons()
    with ThreadPoolExecutor() as pool:
        print(*pool.map(check, [found[0], found[-1]], [lowest_requirements(), []]), sep="\n")
