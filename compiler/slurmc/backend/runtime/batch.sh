#!/bin/bash
# The batch arithmetic. facts/batch.py is the same for lint, and a test compares the two.

# slurmc_batch KEY=NUMBER...: solves global = micro x accum x DATA_PARALLEL. `target` is the global
# batch, in tokens if `seq_len` is given, and `tolerance` is in hundredths of a percent.
slurmc_batch() {
  local target=0 seq_len=1 micro=0 accum=0 max_micro=0 tolerance=0 "$@"
  local unit=$((DATA_PARALLEL * (micro ? micro : 1) * (accum ? accum : 1) * seq_len))
  local free=$(((2 * target + unit - 1) / (2 * unit))) # the nearest multiple; a tie goes down
  ((free >= 1 && !(micro && accum))) || free=1
  ((!(accum && max_micro) || free <= max_micro)) || free=$max_micro
  local miss=$((free * unit - target)) sum="$DATA_PARALLEL data-parallel ranks"
  if ((target && ${miss#-} * 10000 > target * tolerance)); then
    ((!micro)) || sum+=" x micro $micro"
    ((!accum)) || sum+=" x accum $accum"
    ((seq_len == 1)) || sum+=" x $seq_len tokens"
    slurmc_die 2 "a global batch of $target does not fit $NNODES node(s): $sum = $unit, and the nearest that works is $((free * unit)). Change the node count or the batch"
  fi
  if ((!micro)); then
    micro=$((accum || free < max_micro ? free : max_micro))
    while ((free % micro)); do micro=$((micro - 1)); done
  fi
  export GLOBAL_BATCH=$((free * unit / seq_len)) MICRO_BATCH=$micro
  export GRAD_ACCUM=$((GLOBAL_BATCH / micro / DATA_PARALLEL))
}
