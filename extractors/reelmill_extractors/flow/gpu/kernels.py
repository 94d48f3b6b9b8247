"""TV-L1 as Triton kernels. A program takes BLOCK pixels (axis 0) of one pair (axis 1).

`state` is (pairs, 2, 3 * unknowns, H * W): two sides, each holding every unknown followed by its two
duals. A step reads one side and writes the other, because blocks read their neighbours' pixels.

Pairs stop separately, without the host looking. Step n reads `sides[n]` and `changes[n]`, both
(pairs,), and writes row n + 1. A change is a fixed-point share of the stopping threshold: integer
sums do not depend on the order of the blocks, so results repeat exactly.
"""

import triton
import triton.language as tl

# A change of this much or less has converged.
THRESHOLD = tl.constexpr(1 << 24)
CUBIC = tl.constexpr(-0.75)
TINY = tl.constexpr(1e-20)


@triton.jit
def _pixels(height: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> tl.tuple:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    return tl.program_id(1).to(tl.int64), index, index // width, index % width, index < height * width


@triton.jit
def _cubic_weight(distance: tl.tensor) -> tl.tensor:
    d = tl.abs(distance)
    return tl.where(d <= 1, ((CUBIC + 2) * d - (CUBIC + 3)) * d * d + 1, CUBIC * (d - 1) * (d - 2) * (d - 2))


@triton.jit
def linearise(
    state: tl.tensor,
    sides: tl.tensor,
    textures: tl.tensor,
    firsts: tl.tensor,
    terms: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    UNKNOWNS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Warp by the present flow, and write `terms`, (pairs, 3, H * W): both gradients and the residual.

    `textures` is (frames, 3, H * W): intensity and gradients. `firsts` holds each pair's first frame.
    """
    pair, index, y, x, inside = _pixels(height, width, BLOCK)
    area = height * width
    source = state + (2 * pair + tl.load(sides + pair)) * 3 * UNKNOWNS * area
    first = textures + tl.load(firsts + pair) * 3 * area
    u = tl.load(source + index, inside, 0.0)
    v = tl.load(source + 3 * area + index, inside, 0.0)
    at_x = tl.minimum(tl.maximum(x + u, -3.0), width + 1.0)
    at_y = tl.minimum(tl.maximum(y + v, -3.0), height + 1.0)
    left = tl.floor(at_x).to(tl.int32) - 1
    top = tl.floor(at_y).to(tl.int32) - 1
    warped = tl.zeros_like(u)
    gx = tl.zeros_like(u)
    gy = tl.zeros_like(u)
    for j in tl.static_range(4):
        for i in tl.static_range(4):
            weight = _cubic_weight(at_x - (left + i)) * _cubic_weight(at_y - (top + j))
            valid = inside & (left + i >= 0) & (left + i < width) & (top + j >= 0) & (top + j < height)
            tap = first + 3 * area + (top + j) * width + left + i
            warped += weight * tl.load(tap, valid, 0.0)
            gx += weight * tl.load(tap + area, valid, 0.0)
            gy += weight * tl.load(tap + 2 * area, valid, 0.0)
    target = terms + pair * 3 * area + index
    tl.store(target, gx, inside)
    tl.store(target + area, gy, inside)
    tl.store(target + 2 * area, warped - tl.load(first + index, inside, 0.0) - gx * u - gy * v, inside)


@triton.jit
def _begin_step(sides: tl.tensor, changes: tl.tensor, step: tl.tensor) -> tl.tuple:
    """Whether this pair still iterates, and the side to read. A stopped pair passes on no change, so stays stopped."""
    slot = step * tl.num_programs(1) + tl.program_id(1)
    is_active = tl.load(changes + slot) > THRESHOLD
    side = tl.load(sides + slot)
    following = slot + tl.num_programs(1)
    tl.store(sides + following, side ^ is_active.to(tl.int64), tl.program_id(0) == 0)
    return is_active, side, changes + following


@triton.jit(do_not_specialize=["step"])
def median(
    state: tl.tensor,
    sides: tl.tensor,
    changes: tl.tensor,
    step: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    SIZE: tl.constexpr,
    UNKNOWNS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """A step that filters the flow, and copies the rest."""
    is_active, side, change = _begin_step(sides, changes, step)
    if is_active:
        pair, index, y, x, inside = _pixels(height, width, BLOCK)
        area = height * width
        source = state + (2 * pair + side) * 3 * UNKNOWNS * area
        target = state + (2 * pair + 1 - side) * 3 * UNKNOWNS * area
        for plane in tl.static_range(3 * UNKNOWNS):
            if plane == 0 or plane == 3:
                value = _median_at(source + plane * area, y, x, height, width, SIZE)
            else:
                value = tl.load(source + plane * area + index, inside)
            tl.store(target + plane * area + index, value, inside)
        tl.store(change, THRESHOLD + 1, tl.program_id(0) == 0)


@triton.jit
def _median_at(
    plane: tl.tensor, y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor, SIZE: tl.constexpr
) -> tl.tensor:
    """Insertion into a sorted tuple of registers. The compiler drops all that cannot reach the middle."""
    ordered = ()
    for tap in tl.static_range(SIZE * SIZE):
        row = tl.minimum(tl.maximum(y + (tap // SIZE - SIZE // 2), 0), height - 1)
        value = tl.load(plane + row * width + tl.minimum(tl.maximum(x + (tap % SIZE - SIZE // 2), 0), width - 1))
        smaller = ()
        for rank in tl.static_range(tap):
            smaller += (tl.minimum(ordered[rank], value),)
            value = tl.maximum(ordered[rank], value)
        ordered = smaller + (value,)  # noqa: RUF005
    return ordered[SIZE * SIZE // 2]


@triton.jit
def _descend(unknown: tl.tensor, data_step: tl.tensor, where: tl.tuple, theta: tl.tensor) -> tl.tensor:
    """The change of one unknown."""
    y, x, valid, width, area = where
    across = tl.load(unknown + area, valid, 0.0) - tl.load(unknown + area - 1, valid & (x > 0), 0.0)
    down = tl.load(unknown + 2 * area, valid, 0.0) - tl.load(unknown + 2 * area - width, valid & (y > 0), 0.0)
    return data_step + theta * (across + down)


@triton.jit
def _primal(
    source: tl.tensor, terms: tl.tensor, where: tl.tuple, constants: tl.tuple, UNKNOWNS: tl.constexpr
) -> tl.tuple:
    """The new unknowns at some pixels, and their summed squared changes."""
    y, x, valid, width, area = where
    limit, theta, gamma = constants
    at = y * width + x
    gx = tl.load(terms + at, valid, 0.0)
    gy = tl.load(terms + area + at, valid, 0.0)
    u = tl.load(source + at, valid, 0.0)
    v = tl.load(source + 3 * area + at, valid, 0.0)
    error = tl.load(terms + 2 * area + at, valid, 0.0) + gx * u + gy * v
    light = tl.zeros_like(u)
    if UNKNOWNS == 3:
        light = tl.load(source + 6 * area + at, valid, 0.0)
        error += gamma * light
    step = tl.minimum(tl.maximum(-error / (gx * gx + gy * gy + TINY), -limit), limit)
    du = _descend(source + at, step * gx, where, theta)
    dv = _descend(source + 3 * area + at, step * gy, where, theta)
    d_light = tl.zeros_like(u)
    if UNKNOWNS == 3:
        d_light = _descend(source + 6 * area + at, step * gamma, where, theta)
    return u + du, v + dv, light + d_light, du * du + dv * dv + d_light * d_light


@triton.jit(do_not_specialize=["step"])
def iterate(
    state: tl.tensor,
    sides: tl.tensor,
    changes: tl.tensor,
    step: tl.tensor,
    terms: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    limit: tl.tensor,
    theta: tl.tensor,
    dual_step: tl.tensor,
    gamma: tl.tensor,
    enough: tl.tensor,
    UNKNOWNS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One whole iteration. The dual update needs two neighbours' new values, and recomputing them saves a pass."""
    is_active, side, change = _begin_step(sides, changes, step)
    if is_active:
        pair, index, y, x, inside = _pixels(height, width, BLOCK)
        area = height * width
        source = state + (2 * pair + side) * 3 * UNKNOWNS * area
        target = state + (2 * pair + 1 - side) * 3 * UNKNOWNS * area
        own_terms = terms + pair * 3 * area
        constants = (limit, theta, gamma)
        has_right = inside & (x + 1 < width)
        has_below = y + 1 < height
        here = _primal(source, own_terms, (y, x, inside, width, area), constants, UNKNOWNS)
        right = _primal(source, own_terms, (y, x + 1, has_right, width, area), constants, UNKNOWNS)
        below = _primal(source, own_terms, (y + 1, x, has_below, width, area), constants, UNKNOWNS)
        for unknown in tl.static_range(UNKNOWNS):
            at = 3 * unknown * area + index
            dx = tl.where(has_right, right[unknown] - here[unknown], 0.0) * dual_step
            dy = tl.where(has_below, below[unknown] - here[unknown], 0.0) * dual_step
            shrink = 1 / (1 + tl.sqrt(dx * dx + dy * dy))
            tl.store(target + at, here[unknown], inside)
            tl.store(target + area + at, (tl.load(source + area + at, inside) + dx) * shrink, inside)
            tl.store(target + 2 * area + at, (tl.load(source + 2 * area + at, inside) + dy) * shrink, inside)
        share = tl.minimum(tl.sum(here[3]) / enough, 2.0)
        tl.atomic_add(change, (share * THRESHOLD).to(tl.int64), sem="relaxed")
