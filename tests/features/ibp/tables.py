"""Measurements with a known structure, and how much of it a fit found."""

import numpy as np

from ctibp.data.types import Column, Measurements
from ctibp.features.ibp.align import match

MIXED = ("real", "positive", "count", "real", "ordinal", "positive", "binary", "real", "positive", "nominal")


def table(values, types="real", **fields):
    values = np.asarray(values, dtype=float)
    types = [types] * values.shape[1] if isinstance(types, str) else types
    prefix = fields.pop("prefix", "c")
    columns = []
    for index, kind in enumerate(types):
        levels = range(int(np.nanmax(values[:, index])) + 1) if kind in ("ordinal", "categorical") else ()
        columns.append(Column(f"{prefix}{index}", kind, tuple(map(str, levels)), **fields))
    return Measurements(tuple(columns), values, np.zeros(values.shape, dtype=np.int8))


def side_by_side(*tables):
    columns = tuple(column for part in tables for column in part.columns)
    return Measurements(columns, np.hstack([t.values for t in tables]), np.hstack([t.bounds for t in tables]))


def observe(latent, rng, kinds=MIXED, missing=0.03, **fields):
    """Latent columns as measurements, of each kind in turn."""
    values, types = np.empty_like(latent), []
    for d, y in enumerate(latent.T):
        kind = kinds[d % len(kinds)]
        values[:, d] = {
            "real": lambda y: 50 + 10 * y,
            "positive": lambda y: np.exp(0.8 * y),
            "count": lambda y: np.floor(np.exp(0.8 + 0.6 * y)),
            "ordinal": lambda y: np.digitize(y, np.quantile(y, [0.35, 0.7, 0.9])),
            "binary": lambda y: y > np.quantile(y, 0.6),
            "nominal": lambda y: np.argmax([y, *rng.standard_normal((2, len(y)))], axis=0),
        }[kind](y)
        types.append("categorical" if kind in ("binary", "nominal") else kind)
    if missing:
        values[rng.random(values.shape) < missing] = np.nan
    return table(values, types, **fields)


def planted(seed, patients=180, columns=80, features=4, markers=8, shift=1.3, pool=None, linked=0.0, **options):
    """Features with `markers` columns each: their own, or drawn from a shared `pool`. `linked` correlates them."""
    rng = np.random.default_rng(seed)
    liability = linked**0.5 * rng.standard_normal(patients) + (1 - linked) ** 0.5 * rng.standard_normal(
        (features, patients)
    )
    truth = np.array([row > np.quantile(row, 1 - rng.uniform(0.3, 0.45)) for row in liability]).reshape(
        features, patients
    )
    latent, order = rng.standard_normal((patients, columns)), rng.permutation(columns)
    for k, members in enumerate(truth):
        own = rng.choice(order[:pool], markers, replace=False) if pool else order[k * markers : (k + 1) * markers]
        latent[:, own] += shift * np.outer(members, rng.choice([-1, 1], markers))
    return observe(latent, rng, **options), truth


def memberships(fit, kind="global"):
    rows = [feature.membership for feature in fit.features if feature.kind == kind]
    return np.array(rows) if rows else None


def recovery(fit, truth, kind="global", patients=slice(None)):
    """Each planted feature's correlation with its match, and the number of spurious features."""
    found, correlation = memberships(fit, kind), np.zeros(len(truth))
    if found is None:
        return correlation, 0
    found = np.where(np.isnan(found), np.nanmean(found, axis=1, keepdims=True), found)
    for i, _, value in match(np.asarray(truth, dtype=float)[:, patients], found[:, patients]):
        correlation[i] = abs(value)
    return correlation, len(found) - int((correlation > 0.7).sum())


INDEPENDENT = {
    "skewed": lambda rng, shape: table(np.exp(1.5 * rng.standard_normal(shape)), "positive"),
    "heavy-tailed": lambda rng, shape: table(rng.standard_t(1.5, shape)),
    "zero-inflated": lambda rng, shape: table(rng.poisson(6, shape) * (rng.random(shape) < 0.4), "count"),
    "piled at a limit": lambda rng, shape: table(np.maximum(rng.lognormal(size=shape), 0.8), "positive"),
    "many-levelled": lambda rng, shape: table(np.minimum(rng.geometric(0.2, (shape[0], 20)) - 1, 14), "categorical"),
    "rare binary": lambda rng, shape: table(rng.random(shape) < 0.06, "categorical"),
    "mixed": lambda rng, shape: observe(rng.standard_normal(shape), rng),
}


def with_treatment(seed, responders=1.5, shared=0.0, exposure_shift=0.0, patients=180, drug=0.5, placebo=np.nan):
    """Baseline features, three exposure columns that controls lack, and five markers measured in both arms.

    `responders` is the treatment feature's shift, `shared` a correlation in both arms, and `exposure_shift` what the
    first global feature does to exposure. `drug` shifts all treated patients' markers; `placebo` is controls' exposure.
    """
    baseline, truth = planted(seed, patients, columns=30, features=2)
    rng = np.random.default_rng([seed, 1])
    treated = rng.permutation(patients) >= patients // 3
    responds = treated & (rng.random(patients) < 0.4)
    latent = rng.standard_normal((patients, 8)) + responders * responds[:, None]
    latent[:, :3] += exposure_shift * truth[0][:, None]
    latent[:, 3:] += drug * treated[:, None] + (shared / (1 - shared)) ** 0.5 * rng.standard_normal((patients, 1))
    later = observe(latent, rng, kinds=("positive", "real"), prefix="later", measured_at=1.0)
    later.values[~treated, :3] = placebo
    return side_by_side(baseline, later), treated, responds


def four_images(seed, count=100, noise=0.5):
    """The classic problem of Griffiths and Ghahramani (2005): 6 x 6 images, each a sum of some of four shapes."""
    shapes = np.zeros((4, 6, 6))
    shapes[0, :3, :3] = [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    shapes[1, :3, 3:] = [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
    shapes[2, 3:, :3] = [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    shapes[3, 3:, 3:] = [[1, 1, 1], [0, 1, 0], [0, 1, 0]]
    rng = np.random.default_rng(seed)
    truth = rng.random((4, count)) < 0.5
    return table(truth.T @ shapes.reshape(4, 36) + noise * rng.standard_normal((count, 36))), truth


def wide_block(seed, patients=180, columns=48_000, features=4, markers=50, factors=0):
    """Real columns of one glob. `factors` adds the dense, continuous structure that expression data have."""
    rng = np.random.default_rng([seed, 2])
    truth = rng.random((features, patients)) < rng.uniform(0.3, 0.45, (features, 1))
    values = rng.standard_normal((patients, columns))
    for own, members in zip(rng.permutation(columns)[: features * markers].reshape(-1, markers), truth, strict=True):
        values[:, own] += 1.3 * np.outer(members, rng.choice([-1, 1], markers))
    scale = 0.7 / np.sqrt(1 + np.arange(factors))
    values += (rng.standard_normal((patients, factors)) * scale) @ rng.standard_normal((factors, columns))
    return table(values, prefix="gene", block="gene*"), truth


def mutations(seed, patients=600, union=(0.25, 0.15, 0.1, 0.06, 0.04), others=60, reflex=False, rarest=0.02):
    """Exclusive mutations, first, among independent ones. With `reflex`, a find ends the union's assays."""
    rng = np.random.default_rng([seed, 3])
    hit = rng.choice(len(union) + 1, patients, p=[*union, 1 - sum(union)])[:, None]
    own = np.where(reflex & (hit < np.arange(len(union))), np.nan, hit == np.arange(len(union)))
    rest = rng.random((patients, others)) < np.geomspace(rarest, 0.3, others)
    columns = tuple(Column(f"gene{k}", "categorical", ("wild", "mutant")) for k in range(len(union) + others))
    values = np.hstack([own, rest])
    return Measurements(columns, values, np.zeros(values.shape, dtype=np.int8)), hit[:, 0] < len(union)
