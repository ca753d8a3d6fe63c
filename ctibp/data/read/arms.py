"""How patients were randomized: their arms and strata."""

import numpy as np

from ctibp.data.cohort import SINGLE_ARM
from ctibp.data.read.codes import ABSENT, is_missing, meaning, unused_codes
from ctibp.data.read.declared import known_at
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.sentinels import refuse_spreadsheet_errors
from ctibp.data.read.table import Table
from ctibp.settings.pipeline import Settings
from ctibp.settings.questions import Arm
from ctibp.text import counted, shorten, suggestion


def arm_names(arm: Arm | None) -> tuple[str, ...]:
    return tuple(" + ".join(pool) for pool in arm.pools) if arm else SINGLE_ARM


def arm_codes(arm: Arm) -> tuple[list[str], np.ndarray]:
    """Every listed code, and the index of the arm that it stands for."""
    sizes = [len(pool) for pool in arm.pools]
    return [code for pool in arm.pools for code in pool], np.repeat(np.arange(len(sizes)), sizes)


def read_arms(table: Table, settings: Settings, ledger: Ledger) -> np.ndarray:
    """Each patient's index in `arm_names`, or UNMATCHED or ABSENT."""
    arm, patients = settings.arm, table.cells.shape[1]
    if arm is None:
        return np.ones(patients, np.int64)
    with ledger.gathering():
        codes, arms = arm_codes(arm)
        cells = table.column(arm.column, "arm.column")
        matches = table.match(cells, codes, settings.missing)
        refuse_spreadsheet_errors(table, cells, settings.missing, ledger)
        for code in unused_codes(codes, matches):
            ledger.refuse(
                f"{table.label}, column '{arm.column}': no patient has '{shorten(code)}', which `arm` lists. "
                f"Correct it or take it off the list. {suggestion(code, sorted(table.labels(cells)[1][1:]))}"
            )
        return np.where(matches >= 0, arms[matches], matches)
    return np.full(patients, ABSENT)


def read_strata(table: Table, settings: Settings, ledger: Ledger) -> np.ndarray:
    strata = np.zeros(table.cells.shape[1], np.int64)
    for name in settings.strata:
        with ledger.gathering():
            cells = table.column(name, "strata")
            if known_at(table, table.find(name), settings.columns):
                ledger.refuse(f"`strata` lists '{shorten(name)}', which was measured on treatment. Remove it.")
            refuse_spreadsheet_errors(table, cells, settings.missing, ledger)
            codes, texts = table.labels(cells)
            absent = is_missing(texts, settings.missing)
            # NA is a region as often as a gap, and is a stratum of its own either way.
            keys = ["" if gap and text != "NA" else str(meaning(text)) for text, gap in zip(texts, absent, strict=True)]
            own = np.unique(keys, return_inverse=True)[1][codes]
            strata = np.unique(strata * len(texts) + own, return_inverse=True)[1]
            if lacking := (own == 0).sum():
                ledger.remark(
                    "strata", name, f"{name} is missing in {counted(lacking, 'patient')}, who form a stratum."
                )
    return strata
