"""Tables as readers see them. Nothing is computed here: each cell is a finished number, rounded."""
