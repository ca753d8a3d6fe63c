"""For one question: tests and estimates."""
