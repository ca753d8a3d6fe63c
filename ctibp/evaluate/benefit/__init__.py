"""How much each patient gains from the drug. These are estimates; the tests are in `screen`."""
