import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reelmill.config.editing import with_overrides
from reelmill.config.loader import Loader
from reelmill.config.overrides import apply_override

TEXT = """# Above.
videos: data  # Beside.
stages:
  # Within.
  frames: {op: decode, fps: 25}
  flow:
    op: tvl1
    input: frames

# Below.
run: {}
"""
OVERRIDES = [
    "videos=[a, 'b: c']",
    "store='no'",
    "store='1e-3'",
    "stages.frames.size=[32, 32]",
    "stages.flow.preset=fast",
    "stages.flow.op=other",
    "stages.more.op=audio",
    "run.workers=2",
    "experiments.it.inputs=[flow]",
    "stages.flow.input=",
]


@given(st.lists(st.sampled_from(OVERRIDES), unique=True))
def test_the_text_means_what_the_overrides_say(overrides):
    expected = yaml.load(TEXT, Loader)
    for override in overrides:
        apply_override(expected, override)
    assert yaml.load(with_overrides(TEXT, overrides), Loader) == expected


@pytest.mark.parametrize("comment", ["# Above.", "# Beside.", "# Within.", "# Below."])
def test_comments_stay(comment):
    assert comment in with_overrides(TEXT, OVERRIDES)
