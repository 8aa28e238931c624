"""Follows the bash of an sbatch script, and executes none of it."""
