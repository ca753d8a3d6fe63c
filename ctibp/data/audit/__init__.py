"""What is checked before any fit."""
