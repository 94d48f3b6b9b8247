"""A method's row in the table, from its predictions for the test samples."""

from typing import NamedTuple, cast

import numpy as np

from reelmill.evaluation.classes import class_scores, is_right
from reelmill.evaluation.uncertainty import accuracy_interval, paired_p_value
from reelmill.train.data.dataset import Dataset, Study
from reelmill.train.results import Figures


class Tested(NamedTuple):
    """A method's (seeds, tests, classes) probabilities, and (seeds, tests) `extras` such as its conflict."""

    probabilities: np.ndarray
    extras: dict[str, np.ndarray]


class Scorer:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._targets = study.final.targets[study.tests]
        self._groups = np.unique(study.final.groups[study.tests], return_inverse=True)[1]
        self.groups = int(self._groups.max()) + 1
        self._folds = [study.test_folds == place for place in range(len(study.tested))]
        # The sets of tests that are scored, and whose scores are averaged.
        self._scored = [np.ones(len(study.tests), bool)] if study.is_pooled else self._folds
        self._weights = sum(is_own / is_own.sum() for is_own in self._scored) / len(self._scored)

    def figures(self, tested: Tested) -> Figures:
        by_seed = []
        for probabilities in tested.probabilities:
            by_seed.append(_means([class_scores(probabilities[own], self._targets[own]) for own in self._scored]))
        numbers = _means(by_seed)
        numbers["accuracy_spread"] = float(np.std([each["accuracy"] for each in by_seed]))
        numbers |= {name: 100 * float(values.mean()) for name, values in tested.extras.items()}
        figures = cast(Figures, {name: round(number, 2) for name, number in numbers.items()})

        right = self._right(tested)
        right_by_group = np.bincount(self._groups, self._weights * right)
        sizes = np.bincount(self._groups, self._weights)
        figures["accuracy_interval"] = accuracy_interval(right_by_group, sizes, self._study.sizes()["test"])
        if len(self._folds) > 1:
            folds = zip(self._study.tested, self._folds, strict=True)
            figures["accuracy_by_fold"] = {
                dataset.name: round(100 * float(right[own].mean()), 2) for dataset, own in folds
            }
        return figures

    def compare(self, tested: Tested, other: Tested) -> tuple[float, float]:
        """How many points of accuracy the first gains over the other, and the p-value of that."""
        gains = np.bincount(self._groups, 100 * self._weights * (self._right(tested) - self._right(other)))
        return round(float(gains.sum()), 2) + 0.0, paired_p_value(gains)

    def baseline(self) -> Tested:
        """Always naming the commonest class of the training samples."""
        study = self._study
        answers = []
        for dataset in study.tested:
            answers.append(np.tile(_commonest(study.baseline_dataset(dataset)), (len(dataset.indices("test")), 1)))
        return Tested(np.concatenate(answers)[None], {})

    def _right(self, tested: Tested) -> np.ndarray:
        """(tests,): the share of the seeds that are."""
        return np.mean([is_right(each, self._targets) for each in tested.probabilities], axis=0)


def _commonest(dataset: Dataset) -> np.ndarray:
    """(classes,)."""
    answers, counts = np.unique(dataset.targets[dataset.usual_samples], axis=0, return_counts=True)
    answer = answers[counts.argmax()]
    probabilities = answer if answers.ndim == 2 else np.arange(len(dataset.classes)) == answer
    return probabilities.astype(np.float32)


def _means(scores: list[dict[str, float]]) -> dict[str, float]:
    """Of the figures that all have."""
    names = [name for name in scores[0] if all(name in each for each in scores)]
    return {name: float(np.mean([each[name] for each in scores])) for name in names}
