"""Writes a Job as a standalone sbatch script."""
