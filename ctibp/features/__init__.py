"""What patients share, found without arms or outcomes, and the markers that are tested."""
