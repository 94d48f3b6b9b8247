import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from reelmill.train.data.dealing import deal_groups


@given(st.integers(0, 10**6), st.integers(2, 11), st.integers(2, 30), st.sampled_from([15, 80, 10**6]))
def test_the_folds_are_scikit_learns(seed, folds, classes, most_groups):
    random = np.random.default_rng(seed)
    targets = np.minimum(random.integers(classes, size=400), random.integers(classes, size=400))
    groups = random.integers(most_groups, size=400)
    dealt = deal_groups(targets, groups, folds, seed)
    with warnings.catch_warnings(action="ignore"):
        expected = list(StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(targets, targets, groups))
    assert [np.flatnonzero(dealt == fold).tolist() for fold in range(folds)] == [held.tolist() for _, held in expected]
