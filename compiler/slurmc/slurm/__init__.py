"""Slurm's own syntax: directives and value grammars."""
