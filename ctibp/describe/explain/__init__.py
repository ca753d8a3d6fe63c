"""Short marker panels and bedside rules."""
