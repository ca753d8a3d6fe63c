"""How much work a stage gets. It follows the problem's size, never the clock, so that results repeat."""

from typing import NamedTuple

import numpy as np

from ctibp.features.ibp.problem import Stage
from ctibp.features.types import Options

FEWEST_FIRST_DRAWS = 16


class Effort(NamedTuple):
    draws: int  # kept in a chain's first round
    patience: int  # the budget over that; small problems sweep cheaply
    gives_up: bool  # once the budget cannot suffice
    splits: tuple[int, int]  # in halves: how many are made at a time, and at most


# For fewer than so many latent cells.
EFFORTS = {
    30_000: Effort(draws=2000, patience=64, gives_up=False, splits=(4, 20)),
    50_000: Effort(draws=1000, patience=64, gives_up=False, splits=(2, 10)),
    300_000: Effort(draws=1000, patience=32, gives_up=False, splits=(2, 10)),
    3_000_000: Effort(draws=400, patience=16, gives_up=True, splits=(2, 2)),
    np.inf: Effort(draws=100, patience=32, gives_up=True, splits=(1, 1)),
}


def effort(stage: Stage) -> Effort:
    return next(each for cells, each in EFFORTS.items() if stage.start.size < cells)


def first_draws(stage: Stage, options: Options) -> int:
    draws = options.draws or effort(stage).draws
    return max(FEWEST_FIRST_DRAWS, min(draws, options.max_draws or draws))
