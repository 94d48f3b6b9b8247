"""Rates as a config spells them, kept exact."""

from fractions import Fraction
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, PlainValidator

MAX_FPS = 1000


def _exact(value: object) -> Fraction:
    try:
        # A huge exponent would take Fraction minutes.
        rate = Fraction(str(value)) if "e" not in str(value).lower() else Fraction(float(str(value)))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError("should be a number or a ratio, such as 25, 29.97 or 30000/1001") from None
    if rate <= 0:
        raise ValueError("should be above 0")
    return rate


def _at_most_max_fps(rate: Fraction) -> Fraction:
    if rate > MAX_FPS:
        raise ValueError(f"should be at most {MAX_FPS}")
    return rate


Rate = Annotated[Fraction, PlainValidator(_exact, float | str), PlainSerializer(str)]
FrameRate = Annotated[Rate, AfterValidator(_at_most_max_fps)]
