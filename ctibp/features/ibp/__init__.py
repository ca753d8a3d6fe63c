"""The case-control Indian buffet process: arrays to latent features, and their saved form."""
