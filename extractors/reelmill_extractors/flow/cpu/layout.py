"""How one pyramid level lies in memory.

`state` is (1 + height, planes, pitch). The planes of an image row are adjacent, so a sweep reads one
stream of memory. Row 0 and the columns around the image hold zeros, which are the boundary
conditions. Image row y is state row y + 1, and image column x is state column x + LEFT.

`texture` is (height + 2 BORDER, width + 2 BORDER, 4): a frame's intensity, its two gradients and a
filler, inside a border of zeros. One load then fetches four bicubic taps of all three.
"""

from reelmill_extractors.simd import LANES

# Each unknown is followed by the x and y components of its dual variable.
FLOW_X = 0
FLOW_Y = 3
ILLUMINATION = 9
DUAL_X = 1
DUAL_Y = 2
# The linearised brightness error is RESIDUAL + GRADIENT . flow.
GRADIENT_X = 6
GRADIENT_Y = 7
RESIDUAL = 8
PLANES = 9
PLANES_WITH_ILLUMINATION = 12

# Rows of `columns`: the column's index, and 0/1 masks for the image and for all but its last column.
INDEX = 0
INSIDE = 1
HAS_RIGHT = 2

LEFT = LANES
BORDER = 4


def pitch(width: int) -> int:
    return LEFT + -(-width // LANES) * LANES
