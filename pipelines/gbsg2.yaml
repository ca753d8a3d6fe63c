# GBSG2: tamoxifen in node-positive breast cancer. Source and caveats: ../sample_data/README.md
title: GBSG2, node-positive breast cancer
data: ../sample_data/gbsg2.csv
patient: patient
arm: {column: horTh, control: no, treated: yes, labels: {no: no tamoxifen, yes: tamoxifen}}
endpoint: {name: RFS, label: recurrence-free survival, time: time, unit: days, status: cens, event: 1, censored: 0}
columns:
  age: {type: real, label: Age, unit: years}
  menostat:
    type: categorical
    levels: [Pre, Post]
    label: Menopausal status
    level_labels: {Pre: premenopausal, Post: postmenopausal}
  tsize: {type: positive, label: Tumour size, unit: mm}
  tgrade: {type: ordinal, levels: [I, II, III], label: Tumour grade}
  pnodes: {type: count, label: Positive lymph nodes}
  progrec: {type: positive, label: Progesterone receptor, unit: fmol}
  estrec: {type: positive, label: Estrogen receptor, unit: fmol}
