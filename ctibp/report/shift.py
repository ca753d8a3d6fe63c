"""How a column of new patients differs from the trial's, for `assign` and `confirm` alike."""

from ctibp.describe.labels import Labels
from ctibp.report.words import Row, percent


def shift_in_words(row: Row, labels: Labels, trial: str) -> str:
    """`trial` is what the reader calls the patients who were compared with."""
    cut = labels.side(row["column"], row["cut"])
    shares = f"{percent(row['new_share'])} {cut}, against {percent(row['trial_share'])} in {trial}"
    return f"{shares}; far outside its range, so check the unit" if row["far_outside"] else shares
