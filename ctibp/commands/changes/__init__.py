"""What `ctibp compare` looks for: changes in the data, and in what was found."""
