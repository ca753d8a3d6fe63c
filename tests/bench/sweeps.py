"""One sweep on one core, beside its two matrix products alone."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.search import search
from tests.bench.trials import SEED, TRIALS
from tests.features.ibp.tables import wide_block

CASES = {"180 x 80 mixed": lambda: TRIALS["180 x 80"]()[0], "180 x 48,000 real": lambda: wide_block(SEED)[0]}


def time_sweep(cells):
    """Seconds for a sweep and for BLAS's Z'Y and Y B', and the mean number of features in the chain."""
    with threadpool_limits(1):
        stage = lay_out(cells, np.ones((1, len(cells.values))), None)
        chain = Chain(stage.problem, search(stage, 30, np.random.default_rng(1))[0])
        count, state, times, features = max(10, 20_000_000 // stage.start.size), chain.state, [], []
        for _ in range(9):
            times.append(timeit.timeit(lambda: chain.run(count), number=1))
            features.append(state.slots[0] - 1)
        z, b = (array[: round(np.mean(features)) + 1] for array in (state.design, state.loadings))
        products = np.median(timeit.repeat(lambda: (state.y @ z.T, b @ state.y), number=count))
    return np.median(times) / count, products / count, np.mean(features)


def rows():
    for name, make in CASES.items():
        sweep, products, features = time_sweep(make())
        yield [name, f"{features:.1f}", f"{sweep * 1e3:.3g} ms", f"{products * 1e3:.3g} ms", f"{sweep / products:.1f}"]
