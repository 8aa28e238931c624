"""The user's project: its settings, and the one reader of files."""
