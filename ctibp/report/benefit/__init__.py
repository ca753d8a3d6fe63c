"""The tables, sentences and page of `ctibp benefit`."""
