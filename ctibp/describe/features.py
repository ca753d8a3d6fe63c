"""What can be said of the features without any outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctibp.data.cohort import Cohort
from ctibp.data.types import Measurements
from ctibp.describe.cards import Card, make_cards
from ctibp.describe.gene_sets import gene_set_table, naming_set
from ctibp.describe.signatures import label, signature_table, union_label
from ctibp.describe.technical import Artefacts
from ctibp.features.markers import Markers
from ctibp.features.types import Feature, Fit
from ctibp.stats.estimates import divide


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
    labels = [
        _title(feature, cause, sets)
        + (union_label(feature, columns) if feature.alterations else label(signature, columns))
        for feature, signature, cause in zip(features, own, technical, strict=True)
    ]
    # Two features can have the same leading markers, as two cuts of a continuum do in the published model.
    labels = [
        f"{text}; {x:.0%} of patients" if labels.count(text) > 1 else text
        for text, x in zip(labels, share, strict=True)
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


def _title(feature: Feature, cause: str, sets: pd.DataFrame) -> str:
    """What a label starts with, before its columns."""
    title = f"technical, mirrors {cause}" if cause else naming_set(sets, feature.name)
    return f"{title}: " if title else ""
