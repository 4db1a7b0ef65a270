import pytest

from shiftseg import metrics
from shiftseg.errors import OptionError
from shiftseg.metrics.pooling import boundary_ratios


def edges(matched, computed, true):
    counts = {
        "computed_edges": computed,
        "computed_edges_matched": matched,
        "true_edges": true,
        "true_edges_matched": matched,
    }
    return counts | boundary_ratios(counts)


def test_boundary_counts_are_summed_before_dividing():
    pooled = metrics.pool([edges(10, 10, 10), edges(0, 30, 10)])
    assert (pooled["boundary_precision"], pooled["boundary_recall"]) == (0.25, 0.5)
    assert pooled["boundary_f"] == pytest.approx(1 / 3)


def test_each_measure_picks_its_own_setting():
    def scores(rand, information):
        return {"rand_index": rand, "variation_of_information": information}

    found = metrics.optima([[scores(0.9, 3), scores(0.5, 1)], [scores(0.5, 2), scores(0.7, 3)]])
    assert found["rand_index"][:3] == pytest.approx((0.7, 0.8, 0))
    assert found["variation_of_information"][:3] == (2, 1.5, 1)


def test_boundary_ods_may_lie_between_settings():
    # Precision and recall go from (0.5, 1) to (1, 0.5), so both are 0.75 half way.
    found = metrics.optima([[edges(10, 20, 10), edges(5, 5, 10)]])["boundary_f"]
    assert found.by_setting == pytest.approx([2 / 3, 2 / 3])
    assert found.ods == pytest.approx(0.75, abs=1e-4)


@pytest.mark.parametrize("table", [[], [[]], [[{"rand_index": 1}], []]])
def test_uneven_tables_are_refused(table):
    with pytest.raises(OptionError):
        metrics.optima(table)
