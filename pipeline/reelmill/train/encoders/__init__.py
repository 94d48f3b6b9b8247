"""The encoders, by name. They are imported on use, so that a config is read without torch.

An encoder is a function from an `Input` and its prepared width to four stages. Each stage is a module
from `Steps` to `Steps`, and gives (B, T, WIDTH). Fusion methods tap and exchange between the stages.
"""

WIDTH = 128

NETWORKS = {
    "tcn": "reelmill.train.encoders.sequences:temporal_convolutions",
    "lstm": "reelmill.train.encoders.sequences:lstm",
    "transformer": "reelmill.train.encoders.sequences:transformer",
    "conv3d": "reelmill.train.encoders.maps:conv3d",
    "pa3d": "reelmill.train.encoders.maps:pa3d",
}
HEATMAP_ENCODERS = ("conv3d", "pa3d")
# These see only the mean over time.
POOLED_ENCODERS = ("linear", "svm")

ENCODERS = (*NETWORKS, *POOLED_ENCODERS)
