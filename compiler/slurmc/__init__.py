"""Compile short YAML specs to Slurm training scripts, and lint specs and scripts."""

__version__ = "0.1.0"
