"""What a classifier's table comes to, in words."""

from reelmill.errors import count
from reelmill.evaluation.uncertainty import MIN_TESTABLE_GROUPS, SIGNIFICANCE
from reelmill.train.results import Figures


def verdict(method: str, figures: Figures, baseline: float, best_stream: str, groups: int) -> str:
    low, high = figures["accuracy_interval"]
    interval = f"95% interval {low:.1f} to {high:.1f}" if groups > 1 else "one group gives no interval"
    sentence = f"{method} is right on {figures['accuracy']:.1f}% of the test samples ({interval})"
    against = "against" if low > baseline else "which is not surely above"
    sentence += f", {against} {baseline:.1f}% for always naming the commonest class"
    # To beat a stream that is below the baseline means nothing.
    if "gain" not in figures or (low <= baseline and figures["gain"] > 0):
        return f"{sentence}."
    return f"{sentence}; {_against_stream(figures, best_stream, groups)}."


def _against_stream(figures: Figures, stream: str, groups: int) -> str:
    gain = figures["gain"]
    p_value = "p < 0.001" if figures["p_value"] < 0.001 else f"p = {figures['p_value']:.2g}"
    if not round(gain, 1):
        return f"it does no better than {stream} alone"
    if figures["p_value"] < SIGNIFICANCE:
        return f"it {'beats' if gain > 0 else 'is worse than'} {stream} alone by {abs(gain):.1f} points ({p_value})"
    difference = f"it is {abs(gain):.1f} points {'above' if gain > 0 else 'below'} {stream} alone"
    if groups < MIN_TESTABLE_GROUPS:
        return f"{difference}, but a test of {count(groups, 'group')} cannot tell that from chance"
    return f"{difference}, which may be chance ({p_value})"
