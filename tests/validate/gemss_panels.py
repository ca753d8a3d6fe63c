"""The `gemss` package on the planted panels of test_explain.py. It needs PyTorch, so it is run by hand:

python -m tests.validate.gemss_panels TRIALS SCALE SPIKE

SCALE multiplies the response, whose noise the package fixes at 1. SPIKE is its `var_spike`, by default 0.1.
"""

import sys

import numpy as np
import torch
from gemss.feature_selection import BayesianFeatureSelector

from tests.describe.planted_panels import COLUMNS, all_come_back, plant

TRIALS, SCALE, SPIKE = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])

for seed in range(1000, 1000 + TRIALS):
    values, members, planted = plant("separate", seed)
    torch.manual_seed(seed)
    # Otherwise the settings that the package ships in its configuration files.
    selector = BayesianFeatureSelector(
        COLUMNS,
        8,
        values / values.std(axis=0),
        SCALE * (members - members.mean()),
        var_spike=SPIKE,
        batch_size=32,
        n_iter=4000,
    )
    means = selector.optimize(regularize=True, lambda_jaccard=500, verbose=False)["mu"][-1]
    found = np.argsort(-np.abs(means), axis=1)[:, :3]
    named = np.isin(planted, found).sum()
    print(f"seed {seed}: all three: {all_come_back('separate', planted, found)}; {named} of 9 markers", flush=True)
