"""The sampler's checks and the model's fit, as tables for the page."""

import numpy as np

from ctibp.report import words
from ctibp.report.page import PageTable
from ctibp.report.types import Results
from ctibp.report.words import Row

STAGES = {"global": "Global features", "treatment": "Treatment-specific features", "joint": "Joint fit"}
MOST_COLUMNS = 6


def convergence(results: Results) -> PageTable:
    joint = results.joint_fit.diagnostics.stages if results.joint_fit else {}
    rows = [
        [
            STAGES[name],
            "yes" if stage["converged"] else "no",
            f"{stage['chains']} \N{MULTIPLICATION SIGN} {words.count(stage['draws'])}",
            words.fixed(max(_each(stage, "r_hat"), default=None), 3),
            words.fixed(min(_each(stage, "ess"), default=None), 0),
            _likeliest(stage["number_of_features"]),
        ]
        for name, stage in (results.fit.diagnostics.stages | joint).items()
    ]
    headings = ["Stage", "Converged", "Chains and draws", "Highest R-hat", "Lowest ESS", "Number of features"]
    return PageTable(headings, rows, 2)


def best_fitted(results: Results) -> list[str]:
    """The columns that the features predict best from the other columns."""
    shares, columns = results.fit.diagnostics.held_out_fit, results.cohort.measurements.columns
    best = np.argsort(-shares, kind="stable")[:MOST_COLUMNS]
    return [f"{columns[i].title} ({words.percent(shares[i])})" for i in best if shares[i] >= 0.01]


def _each(stage: Row, measure: str) -> list[float]:
    return [each[measure] for each in stage["quantities"].values() if words.is_number(each[measure])]


def _likeliest(posterior: dict[str, float]) -> str:
    leading = sorted(posterior.items(), key=lambda item: -item[1])[:3]
    return ", ".join(f"{number} ({words.percent(share)})" for number, share in leading)
