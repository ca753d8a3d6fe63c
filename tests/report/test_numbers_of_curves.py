"""The benefit page's curves, as they are drawn, against plain fits to the patients at each value."""

import shutil

import numpy as np
import pytest

from ctibp.commands.benefit import Request, benefit_run
from tests.report import drawn
from tests.report.oracle import TABLE, TREATED, Binary, Continuous, Survival, Z
from tests.report.reading import Page, shows

MUTANT = TABLE.mut == 1


@pytest.fixture(scope="module")
def folder(asked, tmp_path_factory):
    folder = shutil.copytree(asked.folder, tmp_path_factory.mktemp("curves") / "out")
    benefit_run(folder, Request(markers=("mut", "F1")), jobs=1)
    return folder


@pytest.fixture(scope="module", params=[Survival, Binary, Continuous])
def kind(request):
    return request.param()


@pytest.fixture(scope="module")
def page(folder, kind):
    return Page(folder / "benefit" / kind.folder, "benefit.html")


def scale_of(kind):
    return np.asarray if isinstance(kind, Continuous) else np.log


def error_of(interval):
    return np.ptp(interval) / 2 / Z


@pytest.fixture(scope="module")
def percentile(asked):
    return 100 * asked.table("patients").set_index("patient").F1_score.rank(pct=True)


def test_the_effect_at_each_level(page, kind):
    """A prior and a smooth baseline hazard move them by a part of a standard error."""
    scale = scale_of(kind)
    for found, rows in zip(drawn.dots(drawn.drawings_of(page, "curve-1")[0], scale), (~MUTANT, MUTANT), strict=True):
        fitted = scale(kind.contrast(rows))
        assert found == pytest.approx(fitted, abs=0.7 * error_of(fitted))
    caption = page.text_of("caption-curve-1")
    assert "at wild-type" in caption and shows(caption, 0.9, (~MUTANT).mean())


def test_the_prognosis_along_a_features_score(page, kind, percentile):
    """The mean of the curve's top third less that of the rest, against the controls compared directly."""
    scale = scale_of(kind)
    heights = np.interp(percentile, *drawn.line(drawn.drawings_of(page, "curve-2")[1], scale))
    high = percentile > 67
    fitted = scale(kind.contrast(~TREATED, high))
    assert heights[high].mean() - heights[~high].mean() == pytest.approx(fitted[0], abs=1.3 * error_of(fitted))


def test_the_effect_along_a_features_score(page, kind, percentile):
    scale = scale_of(kind)
    heights = np.interp(percentile, *drawn.line(drawn.drawings_of(page, "curve-2")[0], scale))
    for rows in (percentile > 67, percentile <= 67):
        fitted = scale(kind.contrast(rows))
        assert heights[rows].mean() == pytest.approx(fitted[0], abs=error_of(fitted))
