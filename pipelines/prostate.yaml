# Byar and Green: estrogen in stage 3 and 4 prostate cancer. Source: ../sample_data/README.md
title: Byar and Green, stage 3 and 4 prostate cancer
data: ../sample_data/prostate.csv
patient: patient
arm:  # the two higher doses against the lowest and placebo
  column: rx
  control: [placebo, 0.2 mg estrogen]
  treated: [1.0 mg estrogen, 5.0 mg estrogen]
endpoint: {name: OS, label: overall survival, time: dtime, unit: months, status: died, event: 1, censored: 0}
columns:
  stage: {type: ordinal, levels: [3, 4], label: Stage}
  age: {type: real, label: Age, unit: years}
  wt: {type: real, label: Weight index}
  pf:
    type: ordinal
    levels: [normal activity, in bed < 50% daytime, in bed > 50% daytime, confined to bed]
    label: Limits on activity
  hx: {type: categorical, label: Cardiovascular disease, level_labels: {0: absent, 1: present}}
  sbp: {type: real, label: Systolic pressure, unit: cmHg}
  dbp: {type: real, label: Diastolic pressure, unit: cmHg}
  ekg: {type: categorical, label: ECG}
  hg: {type: real, label: Haemoglobin, unit: g/100 ml}
  sz: {type: positive, label: Primary tumour size, unit: cm²}
  sg: {type: ordinal, label: Stage and grade index}
  ap: {type: positive, label: Acid phosphatase}
  bm: {type: categorical, label: Bone metastases, level_labels: {0: absent, 1: present}}
