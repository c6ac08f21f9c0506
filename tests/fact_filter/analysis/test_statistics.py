import numpy as np
import pytest
from scipy import optimize, stats

from fact_filter.analysis.statistics import (
    OnOff,
    StrengthFit,
    graded_significance,
    li_ma_significance,
)


def test_facts_published_crab_result():
    assert li_ma_significance(916, 1363, 0.2) == pytest.approx(26.6, abs=0.05)


@pytest.mark.parametrize(("on", "off"), [(0, 0), (0, 10), (3, 0), (10, 50), (5, 100), (130, 500)])
def test_li_and_ma_is_the_signed_likelihood_ratio(on, off):
    best = stats.binom.logpmf(on, on + off, on / max(on + off, 1))
    ratio = max(2 * (best - stats.binom.logpmf(on, on + off, 1 / 6)), 0)
    assert li_ma_significance(on, off) == pytest.approx(
        np.sign(5 * on - off) * ratio**0.5, abs=1e-6
    )


def fit_of(on, off, signal):
    return StrengthFit(OnOff(np.array(on), np.array(off)), np.array(signal, float))


@pytest.mark.parametrize(("on", "off"), [(0, 0), (0, 10), (3, 0), (5, 100), (916, 1363)])
def test_the_likelihood_of_one_bin_is_li_and_mas(on, off):
    fit = fit_of([on], [off], [2])
    assert fit.significance() == pytest.approx(li_ma_significance(on, off), abs=1e-5)
    assert fit.best == pytest.approx((on - off / 5) / 2, abs=1e-5)


def test_the_fit_of_several_bins_is_that_of_a_general_optimiser():
    on, off, signal = np.array([7, 20, 95]), np.array([2, 51, 430]), np.array([3.0, 4, 5])

    def cost(strength, logs):
        means = np.exp(logs)
        on_term = stats.poisson.logpmf(on, strength * signal + means / 5)
        return -2 * (on_term + stats.poisson.logpmf(off, means)).sum()

    def profile(strength):
        return optimize.minimize(lambda logs: cost(strength, logs), np.log(off)).fun

    best, fit = (
        optimize.minimize(lambda x: cost(x[0], x[1:]), [1, 1, 4, 6]),
        fit_of(on, off, signal),
    )
    assert fit.best == pytest.approx(best.x[0], rel=1e-3)
    assert fit.significance(0.5) ** 2 == pytest.approx(profile(0.5) - best.fun, rel=1e-4)
    assert profile(fit.upper_limit()) - best.fun == pytest.approx(stats.chi2.ppf(0.9, 1), rel=0.01)


@pytest.mark.parametrize(("gammas", "background"), [(3, 0.5), (5, 10), (60, 400)])
def test_upper_limits_cover(gammas, background):
    counts = np.random.default_rng(0).poisson([gammas + background, 5 * background], (400, 2))
    limits = np.array([fit_of([on], [off], [1]).upper_limit() for on, off in counts])
    assert (limits >= gammas).mean() >= 0.9 and np.median(limits) < 3 * gammas


def test_an_off_event_whose_twin_lies_in_a_hole_does_not_empty_its_grade_of_background():
    on, off, background = [2, 20], [1, 100], [0, 20]
    assert graded_significance(np.array([on, off, background]), np.ones(2)) < 2.5


@pytest.mark.parametrize("purest", [0.2, 2])
def test_the_significance_of_an_empty_field_is_standard_normal(purest):
    random, means = np.random.default_rng(1), purest * np.array([1, 3, 9, 27, 100])
    on, off = (random.poisson(x * means, (1000, 5)) for x in (1, 5))
    sigmas = [graded_significance(x, np.ones(5)) for x in np.stack([on, off, off / 5], axis=1)]
    assert (np.mean(sigmas), np.std(sigmas)) == pytest.approx((0, 1), abs=0.09)
