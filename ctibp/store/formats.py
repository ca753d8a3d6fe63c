"""What earlier formats stored, brought to today's as it is read. The files stay as they are."""

from typing import Any

Stored = dict[str, Any]


def upgrade_summary(summary: Stored) -> Stored:
    """`format_version` still says what is on the disk."""
    if summary["format_version"] > 1:
        return summary
    groups = [
        {"name": name, "kind": {"F": "global", "T": "treatment"}[name[0]], "sides": ["members", "others"]}
        for name in summary["subpopulation_features"]
    ]
    return summary | {
        "question": {"name": summary["endpoint"]["name"], "folder": ".", "asked": 1, "note": ""},
        "endpoint": summary["endpoint"] | {"kind": "survival"},
        "flagged": {flag: found | {"subgroups": []} for flag, found in summary["flagged"].items()},
        "subpopulation_groups": groups,
        "unanswered": {},
    }


def upgrade_cohort(names: Stored, arrays: Stored, format_version: int) -> tuple[Stored, Stored]:
    """Format 1 had two arms, one time to an event, and a list for each column."""
    if format_version > 1:
        return names, arrays
    fields = ("name", "type", "levels", "measured_at", "block")
    name, unit = names["endpoint"]
    names = names | {
        "endpoints": [{"kind": "survival", "name": name, "unit": unit}],
        "subgroups": [],
        "columns": {field: [column[place] for column in names["columns"]] for place, field in enumerate(fields)},
    }
    renamed = {"arms": arrays["treated"].astype("int64"), "0.time": arrays["time"], "0.event": arrays["event"]}
    return names, arrays | renamed | {"subgroups": []}
