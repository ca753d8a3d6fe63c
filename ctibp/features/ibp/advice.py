"""What to tell the user of a fit that did not converge or ran out of room."""

from typing import Any

from ctibp.features.ibp.convergence import HIGHEST_R_HAT, LOWEST_ESS
from ctibp.features.types import Feature, Options

UNAFFECTED = 0.98  # a stability, as it is printed
APART = (
    "With this much data each chain keeps to its own arrangement, and more draws seldom change that. To see which "
    "results depend on it, run again with another model.seed and use `ctibp compare`."
)


def stage_warnings(
    name: str, stage: dict[str, Any], features: list[Feature], disputed: list[str], options: Options
) -> list[str]:
    """`disputed` names the features that are a group in one chain and a continuum in another."""
    warnings = []
    if not stage["converged"]:
        warnings.append(
            f"{_shortfall(name, stage)} {_affected(features)}{_shapes(disputed)} {_remedy(stage, len(features))}"
        )
    if stage["hit_cap"]:
        warnings.append(
            f"The {name} fit reached its cap of {options.max_features} features for a block of columns, so weaker "
            "features may be missing. Raise model.max_features to look for them."
        )
    return warnings


def _shortfall(name: str, stage: dict[str, Any]) -> str:
    r_hat = max(quantity["r_hat"] for quantity in stage["quantities"].values())
    ess = min(quantity["ess"] for quantity in stage["quantities"].values())
    return (
        f"The {name} fit has not converged in {stage['spent']} draws a chain: R-hat is up to "
        f"{r_hat:.2f} (at most {HIGHEST_R_HAT} is wanted) and the effective sample size down to {ess:.0f} (at "
        f"least {LOWEST_ESS})."
    )


def _affected(features: list[Feature]) -> str:
    affected = [f"{each.name} ({each.stability:.2f})" for each in features if round(each.stability, 2) < UNAFFECTED]
    others = f"agree at {UNAFFECTED} or more on every"
    if not affected:
        return f"The chains {others} reported feature, and the tests stay valid."
    return f"The chains agree less closely on {', '.join(affected)}. They {others} other one, and the tests stay valid."


def _shapes(disputed: list[str]) -> str:
    if not disputed:
        return ""
    names = ", ".join(disputed)
    return f" They differ on whether to call {names} a group or a continuum, so rely on scores there, not memberships."


def _remedy(stage: dict[str, Any], replicable: int) -> str:
    """Chains mostly differ in weak features that come and go slowly, so a model without room for those settles."""
    if stage["gave_up"]:
        return APART
    longer = f"set model.max_draws to {4 * stage['budget']}"
    if not replicable or max(map(int, stage["number_of_features"])) <= replicable:
        return f"To sample for longer, {longer}."
    return f"To fit only the strongest features, set model.max_features to {replicable}. Or {longer}."
