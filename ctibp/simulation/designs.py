"""The named scenarios. This module imports nothing heavy, so that `--help` can list them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ctibp.errors import InputError

SMALLEST_ARM = 10


@dataclass(frozen=True)
class Design:
    summary: str
    # Who benefits. In the clinic: members of a feature, or carriers of one binary column. Of independent columns: a
    # corner of four. Of blocks: those above one column's median, in its middle half, or low on a sum of ten.
    subgroup: Literal["feature", "mutation", "corner", "threshold", "middle", "sum"] = "feature"
    patients: int = 180
    allocation: float = 2.0  # treated patients for each control
    effect: float = 0.3  # the drug's hazard ratio in the subgroup, or one standard deviation down a sum
    elsewhere: float | None = 1.0  # and outside it, or at the sum's mean; None for the same as inside
    untreated: float = 1.0  # the subgroup's hazard ratio against the others, without the drug
    prognosis: float = 2.0  # the hazard ratio of the second feature's members
    event_share: float = 0.9
    features: int = 4  # global ones: "predictive", "prognostic", "neutral_1", ...
    carriers: int = 8  # clinical columns that each feature shifts
    shift: float = 1.3  # in standard deviations within members and within the others
    clinical_story: bool = False  # the first two features shift columns that make medical sense
    wide_columns: int = 0  # normal columns, declared as the glob "gene_*"
    wide_features: int = 0  # the first so many features shift wide columns instead of clinical ones
    wide_carriers: int = 200
    on_treatment: bool = False  # six exposure and pharmacodynamic columns
    treatment_feature: bool = False  # "treatment", which shifts those six; it implies them
    missing: float = 0.0  # share of clinical cells
    stratified: bool = False  # randomized within regions
    slopes: tuple[float, float, float] = (0.5, 0.3, 0.0)  # of blocks: the log hazard's, on x, v and x squared
    # What no column tells of:
    cured: float = 0.0  # the share who never have the event
    frailty: float = 0.0  # the variance of a gamma factor on the hazard
    responders: float = 1.0  # the share in whom the drug acts at all
    dropout: bool = False  # controls leave early, and sooner the higher their x


def _shape(summary: str, subgroup: Any, effect: float, elsewhere: float | None, **more: Any) -> Design:
    usual: dict[str, Any] = {"patients": 600, "allocation": 1, "event_share": 0.7, "features": 0}
    return Design(summary, subgroup, effect=effect, elsewhere=elsewhere, **usual | more)


def _risk_alone(summary: str, effect: float, **more: Any) -> Design:
    usual = {"patients": 1000, "slopes": (0.7, 0.0, 0.0)}
    return _shape(f"no marker is predictive; {summary}", "threshold", effect, None, **usual | more)


SCENARIOS = {
    "reference": Design(
        "a weak overall effect, an immune feature that predicts benefit, a prognostic feature, "
        "and a treatment-specific feature of high exposure",
        elsewhere=1.3,
        features=2,
        clinical_story=True,
        treatment_feature=True,
        missing=0.03,
        stratified=True,
    ),
    "latent": Design("four features of eight columns each: one predictive, one prognostic, two neither"),
    "null": Design("four features, one prognostic; the drug acts alike in everyone", effect=1, elsewhere=None),
    "modifier": Design("four features, one prognostic; a lone mutation predicts benefit", subgroup="mutation"),
    # Perrin et al., arXiv 2401.11842: log hazard ratios of -1.22 and +1.34.
    "unstructured": Design(
        "20 independent columns, ten of them prognostic; the drug helps where four others are not low",
        subgroup="corner",
        patients=500,
        allocation=1,
        effect=0.295,
        elsewhere=3.82,
        features=0,
    ),
    "threshold": _shape("the drug helps above one column's median", "threshold", 0.45, 1),
    "middle": _shape("the drug helps in the middle half of one column's range", "middle", 0.4, 1),
    "many": _shape("ten columns each change the drug's effect a little", "sum", 0.469, 0.7),
    "crossover": _shape(
        "the drug helps above one column's median and harms below, with no trend in the pooled arms",
        "threshold",
        0.67,
        1.492,
        untreated=1.492,
    ),
    "cure": _risk_alone("30% never have the event", 0.5, cured=0.3, event_share=0.6),
    "frailty": _risk_alone("hazards vary for unmeasured reasons", 0.4, frailty=1),
    "responders": _risk_alone("the drug helps a random 40%", 0.2, responders=0.4),
    "dropout": _risk_alone("risk is curved, and high-risk controls leave", 1, dropout=True, slopes=(0.3, 0.0, 0.3)),
}


def design_of(scenario: str, **changes: Any) -> Design:
    """`changes` are fields of `Design`; one that is None keeps the scenario's value."""
    design = replace(SCENARIOS[scenario], **{key: new for key, new in changes.items() if new is not None})
    for name in ("allocation", "effect", "elsewhere"):
        if (value := getattr(design, name)) is not None and not 0.01 <= value <= 100:
            raise InputError(f"--{name} is {value}. Give a number from 0.01 to 100.")
    if min(design.allocation, 1) / (1 + design.allocation) * design.patients < SMALLEST_ARM:
        raise InputError(
            f"An arm would have fewer than {SMALLEST_ARM} patients. Ask for more, or a more even allocation."
        )
    if design.wide_features * design.wide_carriers > design.wide_columns:
        raise InputError(f"Each wide feature needs {design.wide_carriers} wide columns. Ask for more.")
    return design
