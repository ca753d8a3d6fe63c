"""The one loop of the Cox models that runs for every column, several times over."""

import numpy as np

from ctibp.compiled.options import kernel


@kernel
def cox_derivatives(
    x: np.ndarray, risk: np.ndarray, event: np.ndarray, opens: np.ndarray, closes: np.ndarray, out: np.ndarray
) -> None:
    """Fills `out` with the (2, models) scores and information, under Efron's rule.

    `x` is (models, patients), NaN for those who do not count, and in the order of `RiskSets`. A patient `opens` a
    stratum, or `closes` a tie as its last event.
    """
    for model in range(len(x)):
        score = information = 0.0
        total = first = second = tied_total = tied_first = tied_second = 0.0  # of risk times 1, x and x squared
        tied = 0
        for patient in range(len(event)):
            if opens[patient]:
                total = first = second = 0.0
            value, weight = x[model, patient], risk[model, patient]
            if not np.isnan(value):
                total, first, second = total + weight, first + weight * value, second + weight * value**2
                if event[patient]:
                    tied, score = tied + 1, score + value
                    tied_total += weight
                    tied_first += weight * value
                    tied_second += weight * value**2
            if closes[patient]:
                for place in range(tied):
                    gone = place / tied
                    at_risk = total - gone * tied_total
                    mean = (first - gone * tied_first) / at_risk
                    score -= mean
                    information += (second - gone * tied_second) / at_risk - mean**2
                tied, tied_total, tied_first, tied_second = 0, 0.0, 0.0, 0.0
        out[0, model], out[1, model] = score, information
