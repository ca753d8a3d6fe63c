"""What a statistician would do instead: one Cox, logistic or linear interaction model for each marker."""

from dataclasses import replace

import numpy as np

from ctibp.outcomes.kinds import outcome_of
from ctibp.stats.estimates import two_sided


def interaction_p(trial, values):
    """The Wald p-value of each column of complete (patients, markers) values; 1 if its model has no maximum."""
    outcome, everyone = outcome_of(replace(trial, strata=0 * trial.strata)), np.ones(len(values), dtype=bool)
    arm = trial.treated - trial.treated.mean()
    terms = (outcome.regression(everyone, np.column_stack([arm, x, arm * x])).term(2) for x in values.T)
    return np.nan_to_num([two_sided(term.estimate[0] / term.error[0]) for term in terms], nan=1.0)
