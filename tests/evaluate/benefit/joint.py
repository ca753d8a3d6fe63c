"""Joint-distribution tests (Geweke, 2004) of the forest and the curves.

A chain that draws new outcomes from its own state between sweeps must keep to the prior, which is simulated here apart.
`python -m tests.evaluate.benefit.joint SAMPLER KIND SWEEPS` prints the worst z-score.
"""

import sys

import numpy as np
from scipy.special import expit

from ctibp.evaluate.benefit.curves import fit as curves
from ctibp.evaluate.benefit.curves.kernels import net as nets
from ctibp.evaluate.benefit.forest import fit as forest
from ctibp.evaluate.benefit.forest.kernels import state
from ctibp.evaluate.benefit.forest.model import PartDraws
from ctibp.outcomes.likelihood import Layout
from ctibp.outcomes.likelihoods import Logistic, Normal
from ctibp.outcomes.survival.likelihood import PiecewiseExponential

ROWS, BATCHES = 12, 50
TREATED = np.arange(ROWS) >= ROWS // 2
CODINGS = ((1.0, 1.0), (-0.4, 0.6))
FOREST = state.Prior(
    trees=2, rounds=1, splitting=0.8, windows=0.3, variety=1.5, scale=0.8, slopes=(0.5, 0.3), sloping=0.7, fixed=0.5
)
NET = nets.Prior(units=2.0, sharpness=6.0, weight=0.7, slope=0.5, constant=0.5)
BINS = np.array(
    [[1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5, 5], [1, 2] * 6, [3, 1, 2, 0, 0, 2, 1, 1, 3, 2, 3, 0]], dtype=np.uint8
)
INPUT_KINDS = [0, 1, 1]  # the first is derived
CUTS = np.array([4, 1, 2])
ABOVE = np.clip(1 - np.arange(7) / (CUTS[:, None] + 1), 0, 1)
SCORES = (np.where(BINS, BINS - 2.0, 0) / 2).astype(np.float32)
RANKS = np.linspace(0.05, 0.95, ROWS // 2, dtype=np.float32)


class Binary:
    def prior(self, rng):
        return None

    def outcomes(self, own, predictor, rng):
        return Logistic(rng.binomial(2, expit(predictor)), np.full(ROWS, 2))

    def drawn(self, likelihood, curvature):
        return None

    def statistics(self, own):
        return {}


class Continuous:
    def prior(self, rng):
        return 1.5 / rng.chisquare(3, 2)

    def outcomes(self, variances, predictor, rng):
        values = rng.normal(predictor, np.sqrt(variances[1 * TREATED]))
        return Normal(values, Layout(np.arange(ROWS), np.arange(ROWS), TREATED))

    def drawn(self, likelihood, curvature):
        return 1 / curvature[[0, -1]]

    def statistics(self, variances):
        return {"control noise": np.log(variances[0]), "treated noise": np.log(variances[1])}


class Survival:
    """Two periods of length 1, after which all are censored."""

    def prior(self, rng):
        return rng.gamma(0.1, 10, 2), rng.gamma(10, 0.1, 2)

    def outcomes(self, own, predictor, rng):
        hazards = own[0][:, None] * own[1][:, None] ** TREATED * np.exp(predictor.astype(float))
        waits = rng.exponential(size=hazards.shape) / hazards
        entered = np.array([np.ones(ROWS), waits[0] > 1])
        likelihood = PiecewiseExponential(
            entered * waits.clip(0, 1), entered * (waits < 1), TREATED, False, np.ones((4, 2))
        )
        likelihood.drift = own[1]
        return likelihood

    def drawn(self, likelihood, curvature):
        return likelihood.baseline[0], likelihood.drift

    def statistics(self, own):
        return {"first hazard": own[0][0] ** 0.1, "last hazard": own[0][1] ** 0.1, "drift": np.log(own[1]).sum()}


class Forest:
    def chain(self, likelihood, seed):
        parts = [state.empty_part(FOREST, coding, np.ones((1, ROWS)), len(BINS)) for coding in CODINGS]
        return forest.Chain(state.BinnedInputs(BINS, SCORES, CUTS, ABOVE, 1, ROWS // 2), likelihood, parts, [seed])

    def current(self, chain):
        """Through the stored form, which is thereby tested too."""
        return [
            self._describe(
                PartDraws.of(p).at(BINS, SCORES)[0], p.uses, p.scale[0], p.slopes, p.spread, p.value[p.split == -1]
            )
            for p in chain.parts
        ]

    def prior(self, rng):
        shares, uses, leaves = rng.dirichlet(FOREST.variety * np.array([5, 2, 2]) / 9), np.zeros(3), []

        def tree(depth):
            if depth == 4 or rng.random() > FOREST.splitting / (1 + depth) ** 2:
                leaves.append(rng.normal(0, FOREST.trees**-0.5))
                return leaves[-1]
            k = np.searchsorted(shares.cumsum(), rng.random())
            uses[k] += 1
            low, high = 1 + int(rng.triangular(0, 0.5, 1) * CUTS[k]), CUTS[k] + 1
            if CUTS[k] > 1 and rng.random() < FOREST.windows:
                low, high = 1 + rng.integers(CUTS[k] // 2), CUTS[k] - rng.integers(CUTS[k] // 2)
            right = np.where(BINS[k], (BINS[k] > low) & (BINS[k] <= high), rng.random() < (high - low) / (CUTS[k] + 1))
            return np.where(right, tree(depth + 1), tree(depth + 1))

        scale, spread = rng.normal(0, FOREST.scale), FOREST.slopes * np.sqrt(3 / rng.chisquare(3, 2))
        slopes = rng.normal(0, spread[INPUT_KINDS]) * (rng.random(3) < rng.beta(FOREST.sloping, 1, 2)[INPUT_KINDS])
        fit = rng.normal(0, FOREST.fixed) + slopes @ SCORES + scale * sum(tree(0) for _ in range(FOREST.trees))
        return self._describe(fit, uses, scale, slopes, spread, np.array(leaves))

    def _describe(self, fit, uses, scale, slopes, spread, leaves):
        sizes = {
            "splits": uses.sum(),
            "derived": uses[0],
            "inputs split": (uses > 0).sum(),
            "slopes": (slopes != 0).sum(),
        }
        return fit, sizes | {"scale": abs(scale), "spread": np.log(spread).sum(), "leaves": leaves @ leaves}


class Curves:
    def chain(self, likelihood, seed):
        parts = [nets.empty_net(NET, coding, len(RANKS)) for coding in CODINGS]
        return curves.Chain(nets.Axis(RANKS, 2 * RANKS - 1), likelihood, parts, [seed])

    def current(self, chain):
        return [
            self._describe(n.line, n.intensity, *(each[: n.size[0]] for each in (n.centres, n.radii, n.weights)))
            for n in chain.nets
        ]

    def prior(self, rng):
        counts = [np.inf]
        while sum(counts) > nets.MOST_UNITS:
            intensity = rng.exponential(2 * NET.units / rng.gamma(3), 8)
            counts = rng.poisson(intensity / 8)
        centres = (np.repeat(np.arange(8), counts) + rng.random(sum(counts))) / 8
        line = rng.normal(0, [NET.constant, NET.slope * rng.integers(2)])
        return self._describe(
            line, intensity, centres, rng.random(len(centres)) / 2, rng.normal(0, NET.weight, len(centres))
        )

    def _describe(self, line, intensity, centres, radii, weights):
        own = intensity[(8 * centres).astype(int)]
        units = expit(NET.sharpness * own * (radii - np.abs(RANKS[:, None] - centres)))
        curve = line[0] + line[1] * (2 * RANKS - 1) + (units - units.mean(axis=0)) @ weights
        sizes = {"units": len(own) ** 0.5, "intensity": np.log(intensity).mean(), "own": np.log1p(own.sum())}
        shapes = {"radii": (radii - 0.25).sum(), "weights": (weights**2 - NET.weight**2).sum()}
        return np.tile(curve, 2), sizes | shapes | {"sloped": line[1] != 0}


SAMPLERS = {"forest": Forest(), "curves": Curves()}
KINDS = {"survival": Survival(), "binary": Binary(), "continuous": Continuous()}


def _statistics(parts, own):
    values = dict(own)
    for name, (fit, described) in zip(("prognosis", "effect"), parts, strict=True):
        shape = {
            "size": np.tanh(fit**2).mean(),
            "roughness": np.tanh(np.diff(fit) ** 2).mean(),
            "level": np.tanh(fit[0]),
        }
        values |= {f"{name} {key}": value for key, value in (described | shape).items()}
    return values


def z_scores(sampler, kind, sweeps, seed=1):
    sampler, kind, rng = SAMPLERS[sampler], KINDS[kind], np.random.default_rng(seed)
    own, predictor, visited = kind.prior(rng), np.zeros(ROWS), []
    chain = sampler.chain(kind.outcomes(own, predictor, rng), seed)
    for _ in range(sweeps + 100):
        chain.likelihood = likelihood = kind.outcomes(own, predictor, rng)
        draw = likelihood.draw
        likelihood.draw = lambda *arguments, draw=draw: drawn.append(draw(*arguments)) or drawn[-1]  # noqa: B023
        drawn = []
        chain.advance(1)
        own, parts = kind.drawn(likelihood, drawn[0][1]), sampler.current(chain)
        predictor = sum(fit * np.take(coding, TREATED) for (fit, _), coding in zip(parts, CODINGS, strict=True))
        visited.append(_statistics(parts, kind.statistics(own)))
    assert np.allclose(predictor, chain.rows.predictor, atol=0.01)
    prior = [
        _statistics([sampler.prior(rng) for _ in CODINGS], kind.statistics(kind.prior(rng))) for _ in range(sweeps // 3)
    ]
    found, expected = (np.array([list(row.values()) for row in rows], dtype=float) for rows in (visited[100:], prior))
    batches = found.reshape(BATCHES, -1, found.shape[1]).mean(axis=1)
    error = np.sqrt(batches.var(axis=0, ddof=1) / BATCHES + expected.var(axis=0) / len(expected))
    return dict(zip(prior[0], (found.mean(axis=0) - expected.mean(axis=0)) / error, strict=True))


def worst(scores):
    return max(map(abs, scores.values()))


if __name__ == "__main__":
    print(worst(z_scores(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
