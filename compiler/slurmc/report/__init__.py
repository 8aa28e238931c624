"""Renders diagnostics as text, in each output format."""
