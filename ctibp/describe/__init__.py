"""What features and patients are like."""
