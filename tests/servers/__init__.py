"""Servers that tests start on loopback. They need Python's standard library alone."""
