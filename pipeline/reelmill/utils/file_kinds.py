"""Which files are samples, by their names."""

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for family in (
        "mp4 m4v mov qt 3gp 3g2 f4v mkv webm avi divx flv gif wmv asf ogv ogg mxf nut rm rmvb dv ivf y4m",
        "ts mts m2ts mpg mpeg m2v vob h264 h265 264 265 hevc mjpeg mjpg",
    )
    for suffix in family.split()
)


def why_ignored(name: str, suffixes: frozenset[str]) -> str | None:
    """What to count a file as, or None for a sample."""
    last = name.rpartition("/")[2]
    if last.startswith(".") or "/__MACOSX/" in f"/{name}":
        return "hidden"
    suffix = last[last.rfind(".") :].lower() if "." in last else ""
    return None if suffix in suffixes else suffix or "no extension"
