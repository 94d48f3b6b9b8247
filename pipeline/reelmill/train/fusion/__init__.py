"""The fusion methods, by name. They are imported on use, so that a config is read without torch."""

# Functions from the streams' (streams, samples, classes) probabilities to (samples, classes).
LATE = {"mean": "reelmill.train.fusion.rules:mean"}
# Functions from the streams' (samples, width) features to one such array.
EARLY = {"concat": "reelmill.train.fusion.rules:concat"}

FUSIONS = LATE | EARLY
