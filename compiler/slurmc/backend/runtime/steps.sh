#!/bin/bash
# Starting steps. A script gets a copy of each function that it uses, with the comment above it.
#
# A bare `return` is never used: under the EXIT trap, bash gives it the job's status. Locals start
# with `_` where a user's command runs below them, since they would hide a variable of that name.

slurmc_log() { echo "slurmc: $SLURMD_NODENAME: $1" >&2 || true; }

slurmc_die() { slurmc_log "$2"; exit "$1"; }

# slurmc_srun NODES TASKS_PER_NODE ARG...: srun on the first NODES nodes, sharing out their CPUs.
slurmc_srun() {
  srun --nodes="$1" --ntasks=$(($1 * $2)) --ntasks-per-node="$2" --cpus-per-task=$((SLURMC_CPUS / $2)) \
    --nodelist="$(head -n "$1" <<<"$SLURMC_HOSTS" | paste -sd,)" --export=ALL "${@:3}"
}

# Runs bash code on every node, and lets each finish even if another fails.
slurmc_each_node() { slurmc_srun "$SLURM_JOB_NUM_NODES" 1 --kill-on-bad-exit=0 bash -euo pipefail -c "$1"; }

# slurmc_launch STEP NODES TASKS_PER_NODE ARG...: the first task to fail ends the step, with its status.
slurmc_launch() {
  local -x SLURMC_FAILURE=$SLURMC_SCRATCH.$RANDOM$RANDOM
  local _status=0
  slurmc_srun "$2" "$3" --kill-on-bad-exit=1 "${@:4}" || _status=$?
  [[ ! -s $SLURMC_FAILURE ]] || _status=$(<"$SLURMC_FAILURE")
  ((_status == 0)) || slurmc_log "step $1 failed with status $_status"
  return "$_status"
}

# Wraps each task. srun would report the worst status, not the first, and cut off the last output.
slurmc_task() {
  trap : TERM USR1 USR2 # outlive the command, so that Slurm can still find and kill it
  export NODE_RANK=$(($(grep -nxF "$SLURMD_NODENAME" <<<"$SLURMC_HOSTS" | cut -d: -f1) - 1))
  (set -euo pipefail && "$@")
  local _status=$?
  ((_status == 0)) || { (set -C && echo "$_status" >"$SLURMC_FAILURE") 2>/dev/null; sleep 1; }
  exit "$_status"
}

# slurmc_logged STEP COMMAND...: also writes this node's log. Only COMMAND decides the status.
slurmc_logged() {
  set +e
  trap : TERM USR1 USR2
  exec 9> >(trap '' TERM USR1 USR2 && exec tee -a "$RUN_DIR/$1-$SLURMD_NODENAME.log")
  (set -e && "${@:2}") >&9 2>&1 9>&-
  local _status=$? _tenths
  exec 9>&-
  # tee needs a moment to finish, and never does if COMMAND has left a child running.
  for ((_tenths = 0; _tenths < 50; _tenths++)); do
    kill -0 $! 2>/dev/null || exit "$_status"
    sleep 0.1
  done
  [[ -z ${SLURMC_FAILURE:-} ]] || kill -KILL $! # or srun may wait for it
  exit "$_status"
}

# The ERR trap of the spec's own bash, which may have turned errexit off.
slurmc_failed() {
  [[ $- != *e* ]] || slurmc_die "$1" "$2 failed with status $1 at: $3"
}

# Runs the `always` steps that a failure or a stop has passed over. The first failure decides.
slurmc_always() {
  local _step _result
  export NNODES=$SLURM_JOB_NUM_NODES SLURMC_SIGNAL=
  unset STOP_FILE RELOAD_FILE
  for _step in "${SLURMC_ALWAYS[@]}"; do
    (set -e && "$_step")
    _result=$?
    ((SLURMC_EXIT)) || SLURMC_EXIT=$_result
  done
}

# slurmc_here STEP CODE: a step on the batch host, in a fresh bash.
slurmc_here() {
  bash -euo pipefail -c "$2" || slurmc_die $? "step $1 failed with status $?"
}

slurmc_set_traps() {
  ((BASHPID == $$)) || return 0 # an `always` step's subshell must not end the job a second time
  trap slurmc_finish EXIT
  trap 'exit 143' TERM
}
