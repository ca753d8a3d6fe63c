"""Files to a cohort."""
