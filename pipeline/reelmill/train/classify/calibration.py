"""From logits to probabilities that mean what they say."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit, log_softmax, softmax

SHARPNESS_RANGE = (0.01, 20.0)


def to_probabilities(logits: np.ndarray, is_multi_label: bool) -> np.ndarray:
    return expit(logits.astype(float)) if is_multi_label else softmax(logits.astype(float), axis=-1)


def best_sharpness(logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor on held-out logits that makes the truth most likely. A useless stream's is near 0."""
    if not len(targets):
        return 1.0
    # Platt's softened targets keep a stream that happened to make no mistake from becoming certain.
    doubt = 1 / (len(targets) + 2)
    classes = logits.shape[1]

    def loss(log_sharpness: float) -> float:
        scaled = np.exp(log_sharpness) * logits
        if targets.ndim == 2:
            soft = np.abs(targets - doubt)
            return -(soft * log_expit(scaled) + (1 - soft) * log_expit(-scaled)).mean()
        logs = log_softmax(scaled, axis=1)
        return -((1 - doubt) * logs[np.arange(len(targets)), targets] + doubt * logs.sum(axis=1) / classes).mean()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(SHARPNESS_RANGE), method="bounded").x))
