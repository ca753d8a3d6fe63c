"""Files with a row for each variant, such as a MAF."""
