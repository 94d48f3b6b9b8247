from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill import UserError
from reelmill.config.methods import FIXED, LATE, LEARNED
from reelmill.train.classify.scoring import fuse
from reelmill.train.fusion import evidence, rules


def one_sample(*rows):
    return np.array(rows, float)[:, None]


def test_fixed_rules_and_bayes_worked_examples():
    scores = one_sample((0.6, 0.4), (0.7, 0.3))
    assert np.allclose(rules.mean(scores), [0.65, 0.35])
    assert np.allclose(rules.maximum(scores), [7 / 11, 4 / 11])
    assert np.allclose(rules.product(scores), [7 / 9, 2 / 9])
    assert np.allclose(rules.bayes_with_prior(scores, np.array([0.8, 0.2])), [7 / 15, 8 / 15])


ZADEH = one_sample((0.99, 0.01, 0), (0, 0.01, 0.99))


def test_dempsters_rule_gives_zadehs_paradox():
    certain = evidence.combine(evidence.discounted(ZADEH, [1, 1]))
    assert np.allclose(certain.conflict, 0.9999)
    assert np.allclose(certain.masses, [0, 1, 0, 0])


def test_discounting_resolves_zadehs_paradox():
    doubting = evidence.combine(evidence.discounted(ZADEH, [0.9, 0.9]))
    assert np.allclose(
        [*doubting.conflict, *doubting.masses[0]], [0.809919, 0.468748, 0.009896, 0.468748, 0.052609], atol=1e-6
    )


def test_dempsters_rule_equals_a_worked_example():
    sensors = evidence.combine(one_sample((0.6, 0.1, 0.3), (0.5, 0.3, 0.2)))
    assert np.allclose(sensors.conflict, 0.23)
    assert np.allclose(77 * sensors.masses, [57, 14, 6])


def test_total_conflict_is_shared_out():
    assert np.allclose(evidence.combine(one_sample((1, 0, 0), (0, 1, 0))).masses, [0.5, 0.5, 0])


def test_the_weighted_rule_resolves_zadehs_paradox():
    assert np.allclose(
        evidence.combine_weighted(evidence.discounted(ZADEH, [1, 1])).probabilities, [0.4999, 0.0002, 0.4999], atol=1e-4
    )


def test_the_weighted_rule_trusts_the_outlier_least():
    three = one_sample((0.7, 0.2, 0.1, 0), (0, 0.9, 0.1, 0), (0.6, 0.1, 0.3, 0))
    assert np.allclose(evidence.credibility(three).ravel(), [0.3712, 0.2997, 0.3291], atol=1e-4)
    assert np.allclose(evidence.combine_weighted(three).probabilities, [0.6221, 0.3483, 0.0297], atol=1e-4)


@given(st.integers(2, 4), st.integers(2, 4), st.integers(0, 999))
def test_the_linear_form_equals_dempsters_rule_over_sets(sources, classes, seed):
    masses = np.random.default_rng(seed).dirichlet(np.ones(classes + 1), sources)
    sets = [frozenset([each]) for each in range(classes)] + [frozenset(range(classes))]
    joint = dict.fromkeys([*sets, frozenset()], 0.0)
    for picks in product(range(classes + 1), repeat=sources):
        joint[frozenset.intersection(*(sets[pick] for pick in picks))] += masses[range(sources), picks].prod()
    found = evidence.combine(masses[:, None])
    conflict = joint[frozenset()]
    assert np.allclose(found.conflict, conflict)
    assert np.allclose(found.masses, [joint[each] / (1 - conflict) for each in sets])


def test_em_finds_the_mixture_that_made_the_labels():
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.full(5, 0.2), (2, 4000))
    targets = (random.random((4000, 1)) > (0.8 * scores[0] + 0.2 * scores[1]).cumsum(axis=1)).sum(axis=1)
    scores[0, :1000] = np.nan
    assert rules.fit_weights(rules.HeldOut(scores, targets)) == pytest.approx([0.8, 0.2], abs=0.03)


def logits_for(targets, strengths, random):
    return np.stack([strength * np.eye(6)[targets] + random.normal(size=(len(targets), 6)) for strength in strengths])


@pytest.mark.parametrize("rule", LATE)
def test_rules_gain_from_independent_streams_and_do_without_a_missing_one(rule):
    random = np.random.default_rng(0)
    targets = np.arange(1200) % 6
    logits = 1.5 * logits_for(targets, (1.5, 1.5, 1.5), random)
    logits[1, ::10] = np.nan
    logits[:, -1] = np.nan
    fused = fuse(rule, logits[:, 300:], logits[:, :300], targets[:300], seed=0).probabilities
    assert np.isnan(fused[-1]).all()
    assert np.allclose(fused[:-1].sum(axis=1), 1, atol=1e-5)
    assert (fused.argmax(axis=1) == targets[300:]).mean() > (logits[0].argmax(axis=1) == targets).mean() + 0.1


@pytest.mark.parametrize("rule", LEARNED)
def test_learned_rules_ignore_confident_noise(rule):
    random = np.random.default_rng(1)
    targets = np.arange(1500) % 6
    logits = 4 * logits_for(targets, (2.5, 0), random)
    fused = fuse(rule, logits[:, 400:], logits[:, :400], targets[:400], seed=0).probabilities
    assert (fused.argmax(axis=1) == targets[400:]).mean() > (
        logits[0, 400:].argmax(axis=1) == targets[400:]
    ).mean() - 0.02


def over_the_wrong_axis(scores):
    return scores.mean(axis=1)


def without_regard_to_missing_streams(scores):
    return scores.mean(axis=0)


@pytest.mark.parametrize(
    ("rule", "message"), [(over_the_wrong_axis, "shape"), (without_regard_to_missing_streams, "NaN")]
)
def test_a_faulty_rule_is_named(monkeypatch, rule, message):
    monkeypatch.setitem(FIXED, "mine", f"{__name__}:{rule.__name__}")
    logits = np.zeros((2, 5, 3))
    logits[0, 0] = np.nan
    with pytest.raises(UserError, match=f'"mine" gave.*{message}'):
        fuse("mine", logits, logits, np.zeros(5, int), seed=0)


def test_the_weighted_product_finds_the_powers_that_made_the_truth():
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.ones(4), (3, 4000))
    truth = rules.normalised(scores[0] ** 2 * scores[1] ** 0.5)
    held_out = rules.HeldOut(scores, random.multinomial(1, truth).argmax(axis=1))
    assert rules.fit_exponents(held_out) == pytest.approx([2, 0.5, 0], abs=0.1)
    assert np.abs(rules.weighted_product(scores, held_out) - truth).mean() < 0.01
