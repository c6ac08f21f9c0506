import numpy as np
import pytest
from scipy import stats

from fact_filter.analysis.statistics import chance_of_excess, li_ma_significance


def test_facts_published_crab_result():
    assert li_ma_significance(916, 1363, 0.2) == pytest.approx(26.6, abs=0.05)


@pytest.mark.parametrize(("on", "off"), [(0, 0), (0, 10), (3, 0), (10, 50), (5, 100), (130, 500)])
def test_li_and_ma_is_the_signed_likelihood_ratio(on, off):
    best = stats.binom.logpmf(on, on + off, on / max(on + off, 1))
    ratio = max(2 * (best - stats.binom.logpmf(on, on + off, 1 / 6)), 0)
    assert li_ma_significance(on, off) == pytest.approx(
        np.sign(5 * on - off) * ratio**0.5, abs=1e-6
    )


@pytest.mark.parametrize(("on", "off"), [(0, 5), (1, 0), (6, 2), (25, 40), (20_500, 100_000)])
def test_without_a_source_the_chance_is_the_binomial_tests(on, off):
    expected = stats.binom.sf(on - 1, on + off, 1 / 6)
    assert chance_of_excess(on, off, 0) == pytest.approx(expected, rel=1e-4)


def test_with_a_source_the_chance_is_that_of_the_sum():
    gammas = np.arange(200)
    expected = stats.poisson.pmf(gammas, 6.5) @ stats.nbinom.sf(28 - 1 - gammas, 21, 5 / 6)
    assert chance_of_excess(28, 20, 6.5) == pytest.approx(expected, rel=1e-6)
