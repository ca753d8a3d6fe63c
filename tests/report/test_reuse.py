"""What is kept from one drawing or page to the next leaves no trace in it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ctibp.report import page, style
from ctibp.report.figures import features, markers, survival
from tests.report.cases import write


def drawings(results):
    """Of each kind that has a stencil."""
    analysis, terms = results.analysis, results.terms
    panels = [analysis.overall, replace(analysis.overall, landmark=2.0)]
    columns = [each for card in results.study.description.cards for each in card.distributions][:2]
    columns[1:1] = with_levels(columns[0])
    return [
        *(lambda panel=panel: survival.kaplan_meier([panel], terms) for panel in panels),
        *(lambda each=each: markers.effects([each], ["p = 0.1"], terms) for each in analysis.marker_effects[:2]),
        *(
            lambda each=each: features.distributions([each], terms.labels)
            for each in (*with_levels(columns[0]), *columns)
        ),
    ]


def with_levels(column):
    """Labels that are slanted, and fewer that are not."""
    for labels in ([f"a long level, number {number}" for number in range(5)], ["no", "yes"]):
        shares = np.full((2, len(labels)), 1 / len(labels))
        yield replace(column, labels=tuple(labels), observed=shares, fitted=shares)


def test_a_drawing_is_the_same_after_any_others(results, hostile_results, monkeypatch):
    every = [*drawings(hostile_results), *drawings(results)]
    in_turn = [draw() for draw in every]
    for draw, svg in zip(every, in_turn, strict=True):
        for module, name in ((survival, "_STENCIL"), (markers, "_ALONG"), (features, "_DISTRIBUTION")):
            monkeypatch.setattr(module, name, style.Stencil())
        assert draw() == svg


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    page._environment.cache_clear()
    yield Path(page._environment().bytecode_cache.directory)
    page._environment.cache_clear()


def test_a_template_cache_that_fails_costs_no_page(cache, featureless, tmp_path):
    cache.rmdir()
    assert "</html>" in (write(featureless, tmp_path) / "report.html").read_text(encoding="utf-8")
