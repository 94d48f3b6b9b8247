"""From how features line up to what probably made them differ."""

from collections.abc import Iterator
from statistics import median, median_low

from reelmill.errors import count
from reelmill.exports.matching import Match

SAME = 0.999
SIMILAR = 0.9


def diagnose(matches: list[Match], cosine: float) -> list[str]:
    return [*_layout(matches), *_timing(matches, cosine), *_values(matches, cosine)]


def _layout(matches: list[Match]) -> Iterator[str]:
    if all(each.is_transposed for each in matches):
        yield "Theirs are transposed: one column for each row of ours."
    if column := median_low(each.first_column for each in matches):
        yield f"Ours match their columns from {column} on."


def _timing(matches: list[Match], cosine: float) -> Iterator[str]:
    ratio = median(each.rate_ratio for each in matches)
    extra_rows = median_low(each.their_rows - each.our_rows for each in matches)
    shift_rows = median_low(each.shift_rows for each in matches)
    if abs(ratio - 1) >= 0.02:
        yield (
            f"They have {ratio:.3g} rows for each of ours, so another stride or frame rate. "
            "Divide `stride` by that, or multiply `fps` by it."
        )
    elif extra_rows:
        difference = count(abs(extra_rows), "more row" if extra_rows > 0 else "fewer row")
        yield f"They have {difference} a video, so their ends are padded or cut otherwise. See `edges` and `window`."
    if shift_rows and cosine >= SIMILAR:
        direction = "later" if shift_rows > 0 else "earlier"
        yield (
            f"The same moment is {abs(shift_rows)} of their rows {direction} in theirs, so their "
            "windows are placed otherwise. Try the other `edges`."
        )


def _values(matches: list[Match], cosine: float) -> Iterator[str]:
    if cosine < SIMILAR:
        yield "The values are unlike: other weights, another layer, the other stream, or another range of pixel values."
        return
    scale = median(each.scale for each in matches)
    is_scaled = abs(scale - 1) > 0.1
    if is_scaled:
        yield f"Their rows are {scale:.3g} times as long, so they are scaled or normalised."
    level = SAME if cosine >= SAME else SIMILAR
    worse = [each.cosine for each in matches if each.cosine < level]
    if cosine >= SAME:
        where = f"In {len(matches) - len(worse)} of {len(matches)} samples, where" if worse else "Where"
        yield f"{where} the rows line up, the values are {'otherwise ' if is_scaled else ''}the same."
    else:
        yield (
            "The values are similar: probably the same network with another crop, resize, decoder or flow method. "
            "Try `crop: resize`; denseflow's flow and JPEG frames also differ this much."
        )
    if worse:
        yield (
            f"{len(worse)} of {len(matches)} are less alike than that, down to a cosine of {min(worse):.3f}. "
            "Check whether those are the same videos."
        )
