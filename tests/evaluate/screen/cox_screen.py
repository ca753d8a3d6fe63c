"""What a statistician would do instead: one Cox interaction model for each marker."""

import numpy as np

from ctibp.outcomes.survival import cox
from ctibp.stats.estimates import two_sided


def interaction_p(trial, values):
    """The Wald p-value of each column of complete (patients, markers) values; 1 if its model has no maximum."""
    sets = cox.RiskSets(trial.endpoint.time, trial.endpoint.event, np.zeros(len(values), dtype=int))
    arm = trial.treated - trial.treated.mean()
    fits = (cox.regression(sets, np.column_stack([arm, x, arm * x])) for x in values.T)
    return np.array([two_sided(fit[0][2] / np.sqrt(fit[1][2, 2])) if fit else 1.0 for fit in fits])
