"""The page at the reference case's full width."""

import pytest

from ctibp.simulation.scenarios import simulate
from tests.report.cases import results_of, write
from tests.report.reading import Page


@pytest.mark.table("commands")
@pytest.mark.long
def test_the_page_stays_small_at_48000_columns(figure, tmp_path):
    trial = simulate("reference", seed=6001, features=4, wide_columns=48_000, wide_features=2).trial
    page = Page(write(results_of(trial, draws=None, max_draws=None), tmp_path))
    megabytes = (tmp_path / "report.html").stat().st_size / 1e6
    figure("Size of the report at 48,086 columns", f"{megabytes:.1f} MB", "under 5 MB", megabytes < 5)
    assert megabytes < 5
    assert "of the 48,086 columns" in page.text
    assert 'href="biomarkers.csv"' in page.source
