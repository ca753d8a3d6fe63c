"""What a run found, in words for a clinician. The page and the terminal both open with them."""
