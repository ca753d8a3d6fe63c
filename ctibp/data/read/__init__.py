"""Files to tables of cells, and cells to typed columns."""
