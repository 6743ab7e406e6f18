"""What the builds with sanitizers need, and the check on their reports."""
