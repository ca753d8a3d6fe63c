"""The kinds of outcome. Nothing outside this folder knows of hazards."""
