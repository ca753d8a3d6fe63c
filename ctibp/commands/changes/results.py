"""How the features and flags of two runs differ."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ctibp.commands.changes.types import Change, DataCut, Match
from ctibp.evaluate.types import FLAGS
from ctibp.features.ibp.align import SAME_FEATURE, match
from ctibp.features.types import KINDS
from ctibp.report import words
from ctibp.store.stored import Answer

FEWEST_SHARED = 10  # patients, to match features on


def matched_features(old: DataCut, new: DataCut) -> list[Match]:
    return [each for kind in KINDS for each in _match_features(old, new, kind)]


def _match_features(old: DataCut, new: DataCut, kind: str) -> Iterator[Match]:
    rows = (old.treated & new.treated) | (kind == "global")
    if rows.sum() < FEWEST_SHARED:
        return
    before, after = (cut.patients.loc[rows, cut.features.index[cut.features["kind"] == kind]] for cut in (old, new))
    for i, j, correlation in match(*(each.fillna(each.mean()).to_numpy(float).T for each in (before, after))):
        if abs(correlation) > SAME_FEATURE:
            name = after.columns[j]
            yield Match(before.columns[i], name, correlation, new.features.at[name, "label"])


def membership_changes(old: DataCut, new: DataCut, matches: list[Match]) -> Iterator[Change]:
    """Patients who crossed a probability of one half, in the new feature's terms."""
    for each in matches:
        before, after = old.patients[each.old], new.patients[each.new]
        if each.correlation < 0:
            before = (1 - before) * (old.treated | (old.features.at[each.old, "kind"] == "global"))
        crossed = ((before > 0.5) != (after > 0.5)) & before.notna() & after.notna()
        for patient, was, now in zip(before.index[crossed], before[crossed], after[crossed], strict=True):
            change = f"{'joined' if now > 0.5 else 'left'} {each.new}"
            yield Change("patient", change, patient, words.fixed(was), words.fixed(now))


def feature_changes(old: DataCut, new: DataCut, matches: list[Match]) -> Iterator[Change]:
    for name, label in old.features["label"].drop([each.old for each in matches]).items():
        yield Change("feature", "lost", name, old=label)
    for name, label in new.features["label"].drop([each.new for each in matches]).items():
        yield Change("feature", "new", name, new=label)
    for each in matches:
        if each.correlation < 0 or each.old != each.new:
            change = "renamed" if each.correlation > 0 else "members and others swapped"
            yield Change("feature", change, each.new, each.old, each.new)


def flag_changes(old: Answer, new: Answer, matches: list[Match]) -> Iterator[Change]:
    renamed = {each.old: each.new for each in matches}
    was, now = (answer.table("features").set_index("feature") for answer in (old, new))
    changes = [
        *_flags(*map(_subgroup_flags, (old, new))),
        *_flags(was.rename(lambda name: renamed.get(name, f"old {name}")), now),
        *_flags(*(answer.table("biomarkers").set_index("column") for answer in (old, new))),
    ]
    question = new.question.name if new.summary["question"]["asked"] > 1 else ""
    return (replace(change, question=question) for change in changes)


def _subgroup_flags(answer: Answer) -> pd.DataFrame:
    if not answer.run.cohort.subgroups:
        return pd.DataFrame(columns=FLAGS)
    as_q = {"interaction_adjusted_p": "predictive_q", "prognostic_adjusted_p": "prognostic_q"}
    return answer.table("subgroups").set_index("subgroup").rename(columns=as_q)


def _flags(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Change]:
    for flag in FLAGS:
        before, after = (table.index[table[flag].eq(True)] for table in (old, new))
        for change, names in (("gained", after.difference(before)), ("lost", before.difference(after))):
            for name in names:
                yield Change("flag", f"{flag} {change}", name, _grounds(old, name, flag), _grounds(new, name, flag))


def _grounds(table: pd.DataFrame, name: str, flag: str) -> str:
    if name not in table.index:
        return "absent"
    q = words.equals("q", words.p_value(table.at[name, f"{flag}_q"]))
    evidence = table.at[name, f"{flag}_evidence"] if f"{flag}_evidence" in table else ""
    return f"{q}, evidence {evidence}" if evidence and isinstance(evidence, str) else q
