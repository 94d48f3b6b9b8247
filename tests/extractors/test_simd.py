import os
import platform
import subprocess
import sys

import pytest

KERNEL = """
from reelmill_extractors.simd import LANES, kernel

@kernel
def lanes():
    return LANES

print(lanes())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
def test_unlike_cpus_share_no_cache_file(tmp_path):
    (tmp_path / "mine.py").write_text(KERNEL)
    for cpu in ("x86-64", "core2"):
        environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, tmp_path / "mine.py"], env=environment, check=True, capture_output=True)
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
