"""Interprets a hand-written script without running it."""
