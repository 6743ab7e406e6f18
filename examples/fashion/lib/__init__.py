"""What the three steps share."""
