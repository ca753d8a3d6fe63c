"""The drug's effect in groups of patients."""
