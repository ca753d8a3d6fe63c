"""What a clinician would call the invented trial's columns."""

from dataclasses import replace

from ctibp.data.types import Column

# fmt: off
_LABELS = {
    "bmi": "Body mass index", "systolic_bp": "Systolic pressure", "diastolic_bp": "Diastolic pressure",
    "egfr": "eGFR", "qtc": "QTc", "pivka_ii": "PIVKA-II", "il6": "IL-6", "ecog": "ECOG status",
    "nkp46_expression": "NKp46 expression", "ifng_signature": "Interferon gamma signature",
    "cd8_t_cells": "CD8 T cells", "cd4_t_cells": "CD4 T cells", "child_pugh_score": "Child-Pugh score",
}
_ACRONYMS = {
    "afp", "alp", "alt", "ast", "bclc", "cd16", "crp", "ctnnb1", "fcgr3a", "ggt", "gpc3", "ldh", "lvef", "mcv", "nk",
    "tp53",
}
_UNITS = {
    "years": ["age"], "kg/m²": ["bmi"], "mmHg": ["systolic_bp", "diastolic_bp"], "per min": ["heart_rate"],
    "g/L": ["albumin", "total_protein", "haemoglobin"], "fL": ["mcv"], "mL/min": ["egfr"], "ms": ["qtc"],
    "%": ["haematocrit", "lvef", "target_occupancy", "nk_cells_change", "cd16_change"],
    "mmol/L": ["sodium", "potassium", "chloride", "calcium", "magnesium", "phosphate", "cholesterol", "glucose"],
    "ng/mL": ["afp", "ferritin"], "mAU/mL": ["pivka_ii"], "U/L": ["alt", "ast", "alp", "ggt", "ldh"],
    "µmol/L": ["bilirubin", "creatinine"], "mg/L": ["crp"], "pg/mL": ["il6", "soluble_gpc3"],
    "per nL": ["platelets", "neutrophils", "lymphocytes", "monocytes"], "mm": ["tumour_burden"],
    "per µL": ["nk_cells", "cd8_t_cells", "cd4_t_cells", "b_cells"], "µg/mL": ["drug_trough", "drug_peak"],
}
# fmt: on
_UNIT_OF = {name: unit for unit, names in _UNITS.items() for name in names}
_LEVELS = {"hepatitis_b": "hepatitis B", "hepatitis_c": "hepatitis C", "wild_type": "wild-type"}


def labelled(column: Column) -> Column:
    spelt = " ".join(word.upper() if word in _ACRONYMS else word for word in column.name.split("_"))
    levels = tuple(_LEVELS.get(level, level) for level in column.levels)
    return replace(
        column,
        label=_LABELS.get(column.name, spelt[0].upper() + spelt[1:]),
        unit=_UNIT_OF.get(column.name, ""),
        level_labels=() if levels == column.levels else levels,
    )
