"""What each command does: calls the layers in turn."""
