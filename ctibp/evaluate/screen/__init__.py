"""The tests of every marker."""
