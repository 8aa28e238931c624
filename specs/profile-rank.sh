#!/bin/bash
# Runs the first 16 ranks under rocprof, and the others as they are.
if ((RANK < 16)); then
  exec rocprof --stats -o "logs/profiles/$SLURM_JOB_ID-rank$RANK.csv" "$@"
fi
exec "$@"
