"""When, where and with what a result was made."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from typing import TypedDict

LIBRARIES = (
    "reelmill",
    "av",
    "numba",
    "numpy",
    "opencv-contrib-python-headless",
    "timm",
    "torch",
    "transformers",
    "triton",
)


class Circumstances(TypedDict):
    created: str
    device: str
    platform: str
    versions: dict[str, str]


@cache
def _versions() -> dict[str, str]:
    return {name: found.version for name in LIBRARIES for found in distributions(name=name)}


def circumstances(device: str) -> Circumstances:
    """No host, user or folder names: stores get published."""
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": device,
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": _versions(),
    }
