"""Training from the store. Importing this package loads no torch until `FeatureDataset` is used."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reelmill.train.data.feature_dataset import FeatureDataset

__all__ = ["FeatureDataset"]


def __getattr__(name: str) -> Any:
    if name != "FeatureDataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from reelmill.train.data.feature_dataset import FeatureDataset

    return FeatureDataset
