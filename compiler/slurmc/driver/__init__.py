"""The pipeline, as plain functions that return results."""
