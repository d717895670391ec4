"""How numbers are written."""

import pytest

from evalcore.display import decimal, interval, level, percent, points


@pytest.mark.parametrize(
    ("share", "written"),
    [
        (7 / 120, "5.8%"),
        (0, "0.0%"),
        (1, "100.0%"),
        (1 / 2_500_000, "0.00004%"),
        (1 - 1 / 10_000, "99.99%"),
        (None, "n/a"),
        (float("nan"), "n/a"),
    ],
)
def test_a_leak_is_never_rounded_away(share, written):
    assert percent(share) == written


def test_other_figures_keep_a_small_value_too():
    assert decimal(0.00002) == "0.00002"
    assert points(-0.0001) == "-0.01"
    assert points(0) == "0.0"
    assert interval([0.0002, 0.037]) == "0.02-3.7%"


@pytest.mark.parametrize("threshold", [0.41879, 0.99999971, 0.0000123456, 0.85, 0, 1])
def test_a_threshold_typed_back_keeps_what_the_exact_one_keeps(threshold):
    assert threshold * 0.99 <= float(level(threshold)) <= threshold
