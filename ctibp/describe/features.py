"""What can be said of the features without any outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.types import Column, Measurements
from ctibp.describe.cards import Card, make_cards
from ctibp.describe.gene_sets import gene_set_table, naming_set
from ctibp.describe.signatures import LEADING, feature_label, signature_table, union_label
from ctibp.describe.technical import Artefacts
from ctibp.features.markers import Markers
from ctibp.features.types import Feature, Fit
from ctibp.stats.estimates import divide

MOST_MARKS = 5  # columns in a feature's name


@dataclass(frozen=True)
class Description:
    features: pd.DataFrame  # a row for each, the global ones first
    signatures: pd.DataFrame
    cards: tuple[Card, ...]
    gene_sets: pd.DataFrame


def describe(cohort: Cohort, fit: Fit, markers: Markers, fdr: float, fitted: Measurements | None = None) -> Description:
    """Global features are described by `markers`. `fitted` is what the fit saw, if not just the cohort's columns."""
    signatures = signature_table(cohort, fit, fitted or cohort.measurements, markers, fdr)
    cards = () if fitted else make_cards(cohort, fit, signatures)
    sets = gene_set_table(cohort, fit.features, signatures, fdr)
    return Description(feature_table(cohort, fit.features, signatures, sets), signatures, cards, sets)


def feature_table(
    cohort: Cohort, features: tuple[Feature, ...], signatures: pd.DataFrame, sets: pd.DataFrame
) -> pd.DataFrame:
    columns = {column.name: column for column in cohort.measurements.columns}
    own = [signatures[signatures["feature"] == feature.name] for feature in features]
    size = np.array([np.nansum(feature.membership) for feature in features])
    measured = [np.isfinite(each.membership[cohort.treated | (each.kind == "global")]).sum() for each in features]
    share = divide(size, np.array(measured))
    technical = list(map(Artefacts(cohort).mirrored_by, features, own))
    marks = _marks(features, own, columns, share)
    labels = [
        _title(feature, cause, sets) + text for feature, cause, text in zip(features, technical, marks, strict=True)
    ]
    return pd.DataFrame(
        {
            "feature": np.array([feature.name for feature in features], dtype=object),
            "kind": np.array([feature.kind for feature in features], dtype=object),
            "label": np.array(labels, dtype=object),
            "size": size,
            "share": share,
            "stability": np.array([feature.stability for feature in features]),
            "replicability": np.array([feature.replicability for feature in features]),
            "shape": np.array([feature.shape for feature in features], dtype=object),
            "group_probability": np.array([feature.group_probability for feature in features]),
            "cut": np.array([feature.cut for feature in features], dtype=float),
            "markers": np.array([signature["significant"].sum() for signature in own], dtype=int),
            "technical": np.array(technical, dtype=object),
        }
    )


def _marks(
    features: Sequence[Feature], signatures: Sequence[pd.DataFrame], columns: dict[str, Column], shares: np.ndarray
) -> list[str]:
    """Features with the same leading markers, in whatever order, name more of them, or else give their sizes."""

    def marks(most: int) -> list[str]:
        pairs = zip(features, signatures, strict=True)
        return [
            union_label(each, columns) if each.alterations else feature_label(own, columns, most) for each, own in pairs
        ]

    labels = [f"{text}; {share:.0%} of patients" for text, share in zip(marks(LEADING), shares, strict=True)]
    for texts in map(marks, range(MOST_MARKS, LEADING - 1, -1)):
        sets = [set(text.split(", ")) for text in texts]
        labels = [text if sets.count(own) == 1 else old for text, own, old in zip(texts, sets, labels, strict=True)]
    return labels


def _title(feature: Feature, cause: str, sets: pd.DataFrame) -> str:
    """What a label starts with, before its columns."""
    title = f"technical, mirrors {cause}" if cause else naming_set(sets, feature.name)
    return f"{title}: " if title else ""
