"""From how features line up to what probably made them differ."""

from statistics import median, median_low

from reelmill.exports.matching import Match

SAME = 0.999
SIMILAR = 0.9


def diagnose(matches: list[Match], cosine: float) -> list[str]:
    ratio = median(each.rate_ratio for each in matches)
    shift = median_low(each.shift_rows for each in matches)
    extra = median_low(e.their_rows - e.our_rows for e in matches)
    scale = median(each.scale for each in matches)
    column = median_low(each.first_column for each in matches)
    is_same_rate = abs(ratio - 1) < 0.02
    is_scaled = abs(scale - 1) > 0.1 and cosine >= SIMILAR
    worse = sum(each.cosine < (SAME if cosine >= SAME else SIMILAR) <= cosine for each in matches)
    least = min(each.cosine for each in matches)
    where = f"In {len(matches) - worse} of {len(matches)} samples, where" if worse else "Where"
    findings = {
        "Theirs are transposed: one column for each row of ours.": all(each.is_transposed for each in matches),
        f"Ours match their columns from {column} on.": column,
        f"They have {ratio:.3g} rows for each of ours, so another stride or frame rate. "
        f"Divide `stride` by that, or multiply `fps` by it.": not is_same_rate,
        f"They have {abs(extra)} {'more' if extra > 0 else 'fewer'} row{'s' * (abs(extra) > 1)} a video, so their "
        "ends are padded or cut otherwise. See `edges` and `window`.": is_same_rate and extra,
        f"The same moment is {abs(shift)} of their rows {'later' if shift > 0 else 'earlier'} in theirs, so their "
        "windows are placed otherwise. Try the other `edges`.": shift and cosine >= SIMILAR,
        f"Their rows are {scale:.3g} times as long, so they are scaled or normalised.": is_scaled,
        f"{where} the rows line up, the values are {'otherwise ' * is_scaled}the same.": cosine >= SAME,
        "The values are similar: probably the same network with another crop, resize, decoder or flow method. "
        "Try `crop: resize`; denseflow's flow and JPEG frames also differ this much.": SIMILAR <= cosine < SAME,
        "The values are unlike: other weights, another layer, the other stream, or another range of pixel values.": (
            cosine < SIMILAR
        ),
        f"{worse} of {len(matches)} are less alike than that, down to a cosine of {least:.3f}. "
        "Check whether those are the same videos.": worse,
    }
    return [finding for finding, holds in findings.items() if holds]
