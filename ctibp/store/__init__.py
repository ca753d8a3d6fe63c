"""Result folders: published whole, and read back."""
