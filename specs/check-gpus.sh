#!/bin/bash
# Fails if a process still holds a GPU on any of the job's nodes.
busy=$(srun --nodes="$NNODES" --ntasks="$NNODES" nvidia-smi --query-compute-apps=pid --format=csv,noheader) || exit
[[ -z $busy ]] || { echo "these processes still hold GPUs: $busy" >&2; exit 1; }
