# SIMULATED data, with no real patient: the reference scenario of `ctibp simulate`, seed 10.
title: A simulated trial
data: ../sample_data/simulated.csv
patient: patient
arm: {column: arm, control: Placebo, treated: Drug}
endpoint: {name: PFS, time: pfs_months, unit: months, status: progressed, event: 1, censored: 0}
strata: region
columns:
  age: {type: real, label: Age, unit: years}
  bmi: {type: real, label: Body mass index, unit: kg/m²}
  systolic_bp: {type: real, label: Systolic pressure, unit: mmHg}
  diastolic_bp: {type: real, label: Diastolic pressure, unit: mmHg}
  heart_rate: {type: real, label: Heart rate, unit: per min}
  albumin: {type: real, label: Albumin, unit: g/L}
  total_protein: {type: real, label: Total protein, unit: g/L}
  haemoglobin: {type: real, label: Haemoglobin, unit: g/L}
  haematocrit: {type: real, label: Haematocrit, unit: "%"}
  mcv: {type: real, label: MCV, unit: fL}
  sodium: {type: real, label: Sodium, unit: mmol/L}
  potassium: {type: real, label: Potassium, unit: mmol/L}
  chloride: {type: real, label: Chloride, unit: mmol/L}
  calcium: {type: real, label: Calcium, unit: mmol/L}
  magnesium: {type: real, label: Magnesium, unit: mmol/L}
  phosphate: {type: real, label: Phosphate, unit: mmol/L}
  cholesterol: {type: real, label: Cholesterol, unit: mmol/L}
  egfr: {type: real, label: eGFR, unit: mL/min}
  qtc: {type: real, label: QTc, unit: ms}
  lvef: {type: real, label: LVEF, unit: "%"}
  quality_of_life: {type: real, label: Quality of life}
  cd16_expression: {type: real, label: CD16 expression}
  nkp46_expression: {type: real, label: NKp46 expression}
  ifng_signature: {type: real, label: Interferon gamma signature}
  cytolytic_score: {type: real, label: Cytolytic score}
  gpc3_expression: {type: real, label: GPC3 expression}
  proliferation_score: {type: real, label: Proliferation score}
  hypoxia_score: {type: real, label: Hypoxia score}
  wnt_score: {type: real, label: Wnt score}
  stromal_score: {type: real, label: Stromal score}
  afp: {type: positive, label: AFP, unit: ng/mL}
  pivka_ii: {type: positive, label: PIVKA-II, unit: mAU/mL}
  alt: {type: positive, label: ALT, unit: U/L}
  ast: {type: positive, label: AST, unit: U/L}
  alp: {type: positive, label: ALP, unit: U/L}
  ggt: {type: positive, label: GGT, unit: U/L}
  bilirubin: {type: positive, label: Bilirubin, unit: µmol/L}
  ldh: {type: positive, label: LDH, unit: U/L}
  crp: {type: positive, label: CRP, unit: mg/L}
  il6: {type: positive, label: IL-6, unit: pg/mL}
  ferritin: {type: positive, label: Ferritin, unit: ng/mL}
  creatinine: {type: positive, label: Creatinine, unit: µmol/L}
  glucose: {type: positive, label: Glucose, unit: mmol/L}
  platelets: {type: positive, label: Platelets, unit: per nL}
  neutrophils: {type: positive, label: Neutrophils, unit: per nL}
  lymphocytes: {type: positive, label: Lymphocytes, unit: per nL}
  monocytes: {type: positive, label: Monocytes, unit: per nL}
  nk_cells: {type: positive, label: NK cells, unit: per µL}
  cd8_t_cells: {type: positive, label: CD8 T cells, unit: per µL}
  cd4_t_cells: {type: positive, label: CD4 T cells, unit: per µL}
  b_cells: {type: positive, label: B cells, unit: per µL}
  soluble_gpc3: {type: positive, label: Soluble GPC3, unit: pg/mL}
  tumour_burden: {type: positive, label: Tumour burden, unit: mm}
  months_since_diagnosis: {type: positive, label: Months since diagnosis}
  target_lesions: {type: count, label: Target lesions}
  metastatic_sites: {type: count, label: Metastatic sites}
  prior_therapies: {type: count, label: Prior therapies}
  prior_embolisations: {type: count, label: Prior embolisations}
  comorbidities: {type: count, label: Comorbidities}
  medications: {type: count, label: Medications}
  circulating_tumour_cells: {type: count, label: Circulating tumour cells}
  lymphoid_aggregates: {type: count, label: Lymphoid aggregates}
  ecog: {type: ordinal, levels: [0, 1, 2], label: ECOG status}
  child_pugh_score: {type: ordinal, levels: [5, 6, 7], label: Child-Pugh score}
  bclc_stage: {type: ordinal, levels: [A, B, C], label: BCLC stage}
  tumour_grade: {type: ordinal, levels: [well, moderate, poor], label: Tumour grade}
  gpc3_staining: {type: ordinal, levels: [0, 1, 2, 3], label: GPC3 staining}
  immune_infiltrate: {type: ordinal, levels: [low, medium, high], label: Immune infiltrate}
  fibrosis_stage: {type: ordinal, levels: [1, 2, 3, 4], label: Fibrosis stage}
  fatigue_grade: {type: ordinal, levels: [0, 1, 2], label: Fatigue grade}
  sex: {type: categorical, levels: [female, male], label: Sex}
  region: {type: categorical, levels: [Americas, Asia, Europe], label: Region}
  aetiology: {type: categorical, levels: [alcohol, hepatitis_b, hepatitis_c, other], label: Aetiology, level_labels: {hepatitis_b: hepatitis B, hepatitis_c: hepatitis C}}
  smoking: {type: categorical, levels: [current, former, never], label: Smoking}
  fcgr3a_genotype: {type: categorical, levels: [FF, FV, VV], label: FCGR3A genotype}
  vascular_invasion: {type: categorical, levels: [absent, present], label: Vascular invasion}
  extrahepatic_spread: {type: categorical, levels: [absent, present], label: Extrahepatic spread}
  diabetes: {type: categorical, levels: [absent, present], label: Diabetes}
  tp53: {type: categorical, levels: [mutant, wild_type], label: TP53, level_labels: {wild_type: wild-type}}
  ctnnb1: {type: categorical, levels: [mutant, wild_type], label: CTNNB1, level_labels: {wild_type: wild-type}}
  drug_trough: {type: positive, measured_at: 0.7, label: Drug trough, unit: µg/mL}
  drug_peak: {type: positive, measured_at: 0.7, label: Drug peak, unit: µg/mL}
  target_occupancy: {type: real, measured_at: 0.7, label: Target occupancy, unit: "%"}
  nk_cells_change: {type: real, measured_at: 0.7, label: NK cells change, unit: "%"}
  cd16_change: {type: real, measured_at: 0.7, label: CD16 change, unit: "%"}
  soluble_gpc3_ratio: {type: positive, measured_at: 0.7, label: Soluble GPC3 ratio}
