"""A run and a second trial side by side: what they share, and what the second lacks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ctibp import __version__
from ctibp.data.audit.overlap import rows_by_id, shared_patients
from ctibp.data.cohort import Question
from ctibp.data.second import Second, load_second
from ctibp.describe.shift import shift_table, unseen_notes
from ctibp.errors import InputError
from ctibp.evaluate.confirm.comparable import NotAskedError, Source, counterpart
from ctibp.evaluate.confirm.findings import Finding
from ctibp.evaluate.confirm.verdicts import Attempt, Loss
from ctibp.features.groups import Group
from ctibp.outcomes.confirmatory import Claim
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.outcome import Outcome
from ctibp.settings.pipeline import Settings
from ctibp.store.stored import StoredRun
from ctibp.text import counted, fold, listing, quoted, shorten, suggestion


@dataclass(frozen=True)
class Trials:
    run: StoredRun
    settings: Settings  # the second trial's
    second: Second
    names: Mapping[str, str]  # the second trial's, by the first's

    @classmethod
    def of(cls, run: StoredRun, settings: Settings, maps: Sequence[str]) -> "Trials":
        first, columns = run.cohort, run.cohort.measurements.baseline().columns
        in_subgroups = [name for conditions in run.settings.subgroups.values() for name in conditions]
        known = [*in_subgroups, *(each.name for each in (*columns, *first.endpoints)), *first.arm_names[1:]]
        names = dict(pair for text in maps for pair in _pairs(text, known))
        second = load_second(settings, run.settings, first, run.summary["provenance"].get("inferred", {}), names)
        theirs = [*second.names, *(each.name for each in second.cohort.endpoints), *second.cohort.arm_names[1:]]
        for name in names.values():
            if fold(name) not in map(fold, theirs):
                raise InputError(
                    f"--map: the second trial has no column, endpoint or treated arm '{shorten(name)}'. "
                    f"{suggestion(name, theirs)}"
                )
        return cls(run, settings, second, names)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        inputs = [vars(each) for each in self.second.audit.inputs]
        settings = self.settings.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        second = {"version": __version__, "inputs": inputs, "settings": settings, "map": dict(self.names)}
        return {"first": self.run.summary["provenance"], "second": second}

    def counterparts(self, asked: Sequence[Question], claim: Claim) -> dict[str, Question | str]:
        """For each question by name, the second trial's, or why it has none. That is an error if it has none at all."""
        sources = Source(self.run.cohort, self.run.settings), Source(self.second.cohort, self.settings)
        found: dict[str, Question | str] = {}
        for question in {each.name: each for each in asked}.values():
            try:
                found[question.name] = counterpart(question, claim, *sources, self.names)
            except NotAskedError as error:
                found[question.name] = str(error)
        if all(isinstance(each, str) for each in found.values()):
            raise InputError(*(f"{name} cannot be confirmed: {why}." for name, why in list(found.items())[:5]))
        return found

    def refuse_shared_patients(self, asked: Sequence[Question], counterparts: Mapping[str, Question | str]) -> None:
        first, second = self.run.cohort, self.second.cohort
        pairs = {
            each.endpoint.name: (each.endpoint, theirs.endpoint)
            for each in asked
            if isinstance(theirs := counterparts[each.name], Question)
        }
        if (shared := shared_patients(first, second, list(pairs.values()))).any():
            ids = [second.patients[row] for row in np.flatnonzero(shared)]
            raise InputError(
                f"The first trial already had {counted(len(ids), 'patient')} of the second, to judge by their values: "
                f"{quoted(ids)}. The patients in whom something was found cannot confirm it. Leave them out, with "
                "`where` or from the file."
            )

    def remarks(self, counterparts: Mapping[str, Question | str]) -> list[str]:
        """On the second trial's data, without ids."""
        audit, remarks = self.second.audit, []
        if namesakes := int((rows_by_id(self.run.cohort, self.second.cohort) >= 0).sum()):
            remarks.append(f"Both trials use {counted(namesakes, 'id')}, but their values show other patients.")
        if left_out := self._left_out([each for each in counterparts.values() if isinstance(each, Question)]):
            remarks.append(f"Left out: {listing([f'{reason} ({count:,})' for reason, count in left_out.items()], 4)}.")
        if audit.remarks:
            remarks.append(f"The data audit made {counted(len(audit.remarks), 'remark')}, which `ctibp check` lists.")
        return remarks

    def refuse_faults(self, findings: Sequence[Finding]) -> None:
        needed, faults = {name for finding in findings for name in self._needs(finding)}, self.second.gaps.faults
        if problems := [
            f"'{shorten(name)}' is not comparable: {why}." for name, why in faults.items() if name in needed
        ]:
            raise InputError(*problems[:20])

    def attempts(self, findings: Sequence[Finding], counterparts: Mapping[str, Question | str]) -> list[Attempt]:
        outcomes: dict[str, Outcome] = {}
        attempts = []
        for finding in findings:
            question, loss = counterparts[finding.question.name], self._loss(finding)
            if isinstance(question, str):
                attempts.append(Attempt(finding, None, None, loss, question))
                continue
            if question.name not in outcomes:
                outcomes[question.name] = outcome_of(self.second.cohort.trial(question))
            group = self._applied(finding).of_patients(question.rows)
            attempts.append(Attempt.of(finding, outcomes[question.name], group, loss))
        return attempts

    def membership_table(self, findings: Sequence[Finding]) -> pd.DataFrame:
        cohort, several = self.second.cohort, len({finding.question.name for finding in findings}) > 1
        about = pd.DataFrame({"patient": cohort.patients, "arm": np.array(cohort.arm_names)[cohort.arms]})
        sides = {f"{each.question.name}: " * several + each.name: self._applied(each).membership for each in findings}
        return pd.concat([about, pd.DataFrame(sides, about.index)], axis=1)

    def column_table(self, findings: Sequence[Finding]) -> pd.DataFrame:
        gaps, users = self.second.gaps, dict[str, dict[str, None]]()
        for finding in findings:
            for name in self._needs(finding):
                users.setdefault(name, {})[finding.name] = None
        names = self._shift["column"]
        return self._shift.assign(
            missing=names.isin(gaps.missing),
            needed_by=["; ".join(users.get(name, ())) for name in names],
            note=names.map(unseen_notes(gaps.unseen) | gaps.missing).fillna(""),
        )

    def _left_out(self, questions: Sequence[Question]) -> Counter[str]:
        """By reason, those who take part in none of the questions."""
        cohort = self.second.cohort
        counted_in = set(compress(cohort.patients, np.any([each.rows for each in questions], axis=0)))
        exclusions = cohort.left_out(questions[0], self.second.audit)
        return Counter(each.reason for each in exclusions if each.patient not in counted_in)

    @cached_property
    def _shift(self) -> pd.DataFrame:
        return shift_table(self.run.cohort.measurements.baseline(), self.second.cohort.measurements)

    @cached_property
    def _memberships(self) -> dict[str, np.ndarray]:
        return self.run.model.memberships(self.second.cohort.measurements)

    @cached_property
    def _memberships_without(self) -> dict[str, np.ndarray]:
        """Of the first trial's patients, had they lacked the same columns."""
        cells = self.run.cohort.measurements.baseline()
        kept = [index for index, name in enumerate(cells.names) if name not in self.second.gaps.missing]
        return self.run.model.memberships(cells.select(kept))

    @cached_property
    def _feature_columns(self) -> dict[str, list[str]]:
        cohort, one = self.run.cohort, np.arange(1)
        cells, names = cohort.measurements.of_patients(one), cohort.measurements.names
        return {
            feature.name: [names[k] for k in self.run.model.evidence(feature.name, cells, cohort.treated[one]).columns]
            for feature in self.run.features
            if feature.kind == "global"
        }

    def _applied(self, finding: Finding) -> Group:
        cohort = self.second.cohort
        known = self._memberships if finding.kind == "feature" else cohort.subgroups
        return (finding.assay or finding.group).applied(cohort.measurements, known)

    def _needs(self, finding: Finding) -> list[str]:
        if finding.assay:
            return finding.assay.columns
        if finding.kind == "subgroup":
            declared = {fold(name): name for name in self.run.cohort.measurements.names}
            return [declared.get(fold(name), name) for name in self.run.settings.subgroups[finding.name]]
        return self._feature_columns[finding.name] if finding.kind == "feature" else [finding.name]

    def _loss(self, finding: Finding) -> Loss:
        needs, shift = self._needs(finding), self._shift
        missing = [name for name in needs if name in self.second.gaps.missing]
        if finding.kind == "subgroup":
            theirs = set(map(fold, self.second.names))
            missing += [
                name for name in needs if name not in missing and fold(self.names.get(name, name)) not in theirs
            ]
        far = list(shift["column"][shift["far_outside"] & shift["column"].isin(needs)])
        doubt = f"far outside the first trial's range, so check the unit: {listing(far)}" if far else ""
        if not missing:
            return Loss(doubt=doubt)
        if finding.kind != "feature":
            return Loss(tuple(missing), 0.0, 0.0, doubt)
        return Loss.of(tuple(missing), finding.group.membership, self._memberships_without[finding.name], doubt)


def _pairs(text: str, known: Sequence[str]) -> list[tuple[str, str]]:
    """A name may hold an equals sign. A subgroup may spell a column in another case."""
    for place in (place for place, letter in enumerate(text) if letter == "="):
        if found := [(name, text[place + 1 :].strip()) for name in known if fold(name) == fold(text[:place])]:
            return found
    if "=" not in text:
        raise InputError(
            f"--map: '{shorten(text)}' has no '='. Give the first trial's name and the second's, as in age=AGE_Y."
        )
    name = text.partition("=")[0]
    raise InputError(
        f"--map: the first trial has no baseline column, endpoint or treated arm '{shorten(name)}'. Its name comes "
        f"first. {suggestion(name, known)}"
    )
