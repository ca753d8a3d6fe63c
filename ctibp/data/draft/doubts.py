"""The proposed columns that `run` would refuse as not known at baseline."""

from collections.abc import Sequence

import numpy as np

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.draft.endpoints import DraftEndpoint
from ctibp.data.draft.proposals import Proposal
from ctibp.data.draft.roles import codes_in
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.declared import ColumnGroup
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.table import Table
from ctibp.settings.columns import ColumnSettings


def doubt_leaks(table: Table, arm: str, outcomes: Sequence[DraftEndpoint], proposals: list[Proposal]) -> list[Proposal]:
    """Marks the proposals that leak, and returns proposals of their own for the leaks within blocks."""
    # Raw values of a block that is to be adjusted may follow its batch. `check` judges the adjusted ones.
    active = [each for each in proposals if not each.doubt and not each.settings.keys() & {"normalise", "adjust_for"}]
    owners = [(proposal, index) for proposal in active for index in proposal.indexes]
    measurements = ColumnReader(table, (), Ledger()).read([_group(table, proposal) for proposal in active])
    arms = (
        table.match(table.column(arm, ""), list(codes_in(table, arm))) if arm else np.zeros(table.cells.shape[1], int)
    )
    endpoints = [endpoint for outcome in outcomes if not outcome.doubt and (endpoint := outcome.guessed())]
    # Not screen failures, who lack most columns.
    rows = np.flatnonzero((arms >= 0) & np.any([endpoint.known for endpoint in endpoints] or [arms >= 0], axis=0))
    leaks = find_leaks(measurements.of_patients(rows), arms[rows], [each.of_patients(rows) for each in endpoints])
    singled_out = []
    for position, fault in leaks.items():
        proposal, index = owners[position]
        if proposal.is_block:
            singled_out.append(proposal := Proposal(table.names[index], [index], proposal.settings))
        proposal.doubt = fault.removeprefix("is ")
    return singled_out


def _group(table: Table, proposal: Proposal) -> ColumnGroup:
    names = [table.names[index] for index in proposal.indexes]
    return ColumnGroup(ColumnSettings(**proposal.settings), names, proposal.indexes, proposal.name * proposal.is_block)
