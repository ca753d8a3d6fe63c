"""The proposed columns that `run` would refuse as not known at baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.draft.endpoints import DraftEndpoint
from ctibp.data.draft.proposals import Proposal
from ctibp.data.draft.roles import codes_in
from ctibp.data.endpoints import Endpoint
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.declared import ColumnGroup
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import Table
from ctibp.settings.columns import ColumnSettings


@dataclass(frozen=True)
class Randomized:
    """The likeliest arms and endpoints, without screen failures, who lack most columns."""

    rows: np.ndarray
    arms: np.ndarray
    endpoints: list[Endpoint]

    @classmethod
    def of(cls, table: Table, arm: str, drafted: Sequence[DraftEndpoint]) -> "Randomized":
        arms = np.zeros(table.cells.shape[1], int)
        if arm:
            arms = table.match(table.column(arm, ""), list(codes_in(table, arm)))
        endpoints = [endpoint for each in drafted if not each.doubt and (endpoint := each.guessed())]
        followed = np.any([endpoint.known for endpoint in endpoints], axis=0) if endpoints else True
        rows = np.flatnonzero((arms >= 0) & followed)
        return cls(rows, arms[rows], [endpoint.of_patients(rows) for endpoint in endpoints])


def doubt_leaks(table: Table, trial: Randomized, proposals: list[Proposal]) -> list[Proposal]:
    """Marks the proposals that leak, and returns proposals of their own for the leaks within blocks."""
    # Raw values of a block may follow its depth or its batch. `check` judges them once they are adjusted.
    active = [each for each in proposals if not each.doubt and not each.is_raw]
    owners = [(proposal, index) for proposal in active for index in proposal.indexes]
    measurements = ColumnReader(table.of_rows(trial.rows), (), Ledger()).read([_group(table, each) for each in active])
    singled_out = []
    for position, fault in find_leaks(measurements, trial.arms, trial.endpoints).items():
        proposal, index = owners[position]
        if proposal.is_block:
            singled_out.append(proposal := Proposal(table.names[index], [index], proposal.settings))
        proposal.doubt = fault.removeprefix("is ")
    return singled_out


def _group(table: Table, proposal: Proposal) -> ColumnGroup:
    names = [table.names[index] for index in proposal.indexes]
    return ColumnGroup(ColumnSettings(**proposal.settings), names, proposal.indexes, proposal.name * proposal.is_block)
