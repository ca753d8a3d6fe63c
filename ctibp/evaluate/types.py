"""What the analysis hands to the report: finished numbers.

An estimate `x` comes with its 95% interval in `x_lower` and `x_upper`. What cannot be estimated is NaN in a
table and None in `summary`, with the reason in `note`. Text is "" when there is none. A hazard ratio of the
drug is treated over control, and a difference is treated minus control.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

TOO_FEW = "too few to estimate"
NOT_REACHED = "not reached"


@dataclass(frozen=True)
class Curve:
    """A Kaplan-Meier curve, in which patients may count by their probability of belonging to the group."""

    label: str  # the arm's name; "Members" or "Others" at the landmark
    treated: bool
    size: float
    events: float
    # Steps: survival[i] holds from time[i] until time[i + 1]. The first is (start, 1) and the last is the end
    # of follow-up. Very long curves are thinned. All four are empty if the group is.
    time: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    censored_time: np.ndarray  # marks, for patients who more likely than not belong to the group
    censored_survival: np.ndarray
    at_risk: np.ndarray  # (ticks,) patients with time at or after each tick; NaN before a landmark
    median: float  # this and its limits are NaN if not reached, or if there are too few
    median_lower: float
    median_upper: float
    note: str  # "", NOT_REACHED or TOO_FEW, about the median


@dataclass(frozen=True)
class Panel:
    """Curves that share a plot."""

    title: str  # "All patients", "F1 members", "F1 others", "T1 from the landmark"
    ticks: np.ndarray  # round times from 0, the same in every panel
    curves: tuple[Curve, ...]  # control, then treated; at the landmark, others and then members


@dataclass(frozen=True)
class Distribution:
    """A column's histogram among a feature's members and among the others, observed and as fitted."""

    column: str
    labels: tuple[str, ...]  # (bins,) of levels, small counts or widening ranges; otherwise empty
    edges: np.ndarray  # (bins + 1,) in the column's units if there are no labels; the end bins hold the tails
    log_scale: bool  # the edges are evenly spaced in their logarithm
    observed: np.ndarray  # (2, bins) shares, members first; each row sums to 1
    fitted: np.ndarray  # (2, bins)


@dataclass(frozen=True)
class Card:
    """What is drawn for one feature. Its label and numbers are its row of `features`."""

    feature: str
    signature: pd.DataFrame  # its leading rows of `signatures`, strongest first; at most 12
    distributions: tuple[Distribution, ...]  # of at most 4 leading columns
    panels: tuple[Panel, ...]  # a global feature: members, others. A treatment feature: one panel.


@dataclass(frozen=True)
class MarkerEffect:
    """The drug's hazard ratio along a continuous marker, from a spline with fixed knots."""

    column: str
    values: np.ndarray  # (points,) in the column's units, from its 5th to its 95th percentile
    hazard_ratio: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    rug: np.ndarray  # at most 200 evenly ranked observed values within that range
    log_scale: bool  # the marker is positive and skewed


@dataclass(frozen=True)
class Analysis:
    # A row per patient: patient, arm, subpopulation (the likeliest), and a probability under each feature's
    # name (0 for a control in a treatment feature).
    patients: pd.DataFrame

    # A row per arm and feature pattern: subpopulation ("Drug F1+ F2- T1+"), arm, 0/1 under each name of
    # summary["subpopulation_features"] (always 0 for controls in a treatment feature), and size, events,
    # mean_time (restricted to summary["horizon"]) and median_time, all four with intervals; then note.
    # A median or one of its limits that is empty while the note is not TOO_FEW was not reached.
    subpopulations: pd.DataFrame

    # A row per feature: feature, kind, label ("high nk_cells, high cd16"), size (the sum of probabilities),
    # share (of all patients, or of the treated), stability, shape, markers (significant signature columns),
    # prognostic_p, prognostic_q, predictive_p, predictive_q, prognostic, predictive, support, and, with
    # members as the patients whose probability is above one half:
    #   patients_inside, events_inside, patients_outside, events_outside
    #   hazard_ratio_inside, hazard_ratio_outside (the drug's, with intervals), shrunken_inside,
    #     shrunken_outside
    #   mean_difference_inside, mean_difference_outside (restricted means, with intervals)
    #   prognostic_hazard_ratio (members over others within arms, with interval)
    #   landmark_hazard_ratio (with interval), landmark_p: a treatment feature's members over the other
    #     treated patients from the landmark on. It is no treatment effect, and every test and ratio above is
    #     empty.
    #   note
    features: pd.DataFrame

    # A row per feature and column, strongest first within a feature: feature, column, level, n, effect
    # (members minus others in standard deviations of the rank-normal score, with interval), p, q,
    # significant, statistic, members, others, note. `statistic` says what `members` and `others` are: the
    # "median" or "mean" in the column's units, or the "share" (0 to 1) of patients with `level` ("Male", "2
    # or above"). Global features have baseline columns only. A block of over 1,000 columns keeps only its
    # significant rows and its 100 strongest for each feature. A median's quartiles are in members_q1,
    # members_q3, others_q1 and others_q3.
    signatures: pd.DataFrame

    # A row per declared column, in order: column, type, n, prognostic_z/p/q and predictive_z/p/q (the direct
    # tests), prognostic, predictive (flags, direct or through a feature), evidence ("direct", "F2", "direct;
    # F2" or ""), prognostic_evidence and predictive_evidence (the same for each flag), support,
    #   prognostic_hazard_ratio (with interval) for prognostic_contrast ("per SD", "Male")
    #   subgroup ("above 12.5", "Male"), and as in `features` patients_*, events_*, hazard_ratio_* (with
    #     intervals) and shrunken_* inside and outside it
    #   note
    biomarkers: pd.DataFrame

    # JSON-ready:
    #   patients, events, endpoint {name, unit}, fdr, strata (their number; 1 means unstratified)
    #   horizon (of every restricted mean), heterogeneity_p, subpopulation_features [names]
    #   follow_up {median, median_lower, median_upper}: reverse Kaplan-Meier
    #   arms {control, treated}, each {name, patients, events, median_time, mean_time (with intervals), note}
    #   overall {hazard_ratio (with interval; within strata), p (log-rank), unstratified_hazard_ratio,
    #            mean_difference (with interval), mean_difference_p, proportional_hazards_p, note}
    #   tests {features, columns}: how many were tested for a predictive effect
    #   flagged {prognostic, predictive}, each {features [names], direct (a count of columns), columns (a
    #            count, direct or through a feature)}
    #   landmark: None without treatment features, else {time, column (that set it), at_risk (treated patients
    #            followed beyond it), events_before, censored_before (the treated patients left out)}
    summary: dict[str, Any]

    overall: Panel
    subpopulation_panels: tuple[Panel, ...]  # both arms in each pattern ("F1+ F2-") of the global features

    # Rows in drawing order: all patients, each global feature, then a few leading markers. kind ("overall",
    # "feature", "marker"), name ("" if overall), subgroup ("members", "others", "above 12.5", a level),
    # patients, events, control_patients, control_events, treated_patients, treated_events, hazard_ratio (with
    # interval), shrunken, interaction_p (that name's predictive_p), predictive (its direct flag), note.
    forest: pd.DataFrame

    # A row per baseline column outside wide blocks (the first 100), or per level of one: column, level,
    # statistic, control, treated. For "median", *_lower and *_upper are the quartiles. For "count", *_share
    # is that of the arm's patients who have a value. control_missing and treated_missing count those who do
    # not.
    baseline: pd.DataFrame

    cards: tuple[Card, ...]  # in the order of `features`
    marker_effects: tuple[MarkerEffect, ...]  # at most 6 continuous markers, by predictive p


@dataclass(frozen=True)
class JointAnalysis:
    """The fit that saw the endpoint. It describes: nothing here is a test about the endpoint."""

    patients: pd.DataFrame  # as in Analysis
    subpopulations: pd.DataFrame
    features: pd.DataFrame  # feature, kind, label, size, share, stability, shape, markers
    signatures: pd.DataFrame  # as in Analysis, without the endpoint's column
    summary: dict[str, Any]  # horizon, subpopulation_features
