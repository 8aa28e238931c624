#!/bin/bash
# Watching a running step: deadlines and stop requests. Slurm's --signal comes up to a minute
# early and does not follow a changed limit, so these poll.

# Runs a step, calling slurmc_tick until it ends, and sets SLURMC_STATUS.
slurmc_watch() {
  SLURMC_STATUS=0 SLURMC_SIGNALLER=
  set -m # a process group of its own, so that all of it can be ended
  "$@" &
  SLURMC_STEP=$!
  set +m
  while kill -0 "$SLURMC_STEP" 2>/dev/null; do
    slurmc_tick
    sleep 0.5
  done
  wait "$SLURMC_STEP" || SLURMC_STATUS=$?
  SLURMC_STEP=
  slurmc_end "$SLURMC_SIGNALLER"
}

# Ends a process group, if there is one. TERM makes srun kill its tasks at once.
slurmc_end() {
  [[ $1 ]] && kill -TERM -- "-$1" 2>/dev/null || return 0
  sleep 2
  kill -KILL -- "-$1" 2>/dev/null || true
}

# True once at most SECONDS are left. Asks Slurm now and then, since the limit can be changed.
slurmc_within() {
  local now left
  printf -v now '%(%s)T' -1
  if ((now - SLURMC_ASKED >= 20 || SLURMC_END - now <= $1)); then
    SLURMC_ASKED=$now
    if left=$(slurmc_seconds %L); then SLURMC_END=$((now + left)); fi
  fi
  ((SLURMC_END - now <= $1))
}

# Asks the running step to stop when SECONDS are left. A person's stop comes first, and is final.
slurmc_stop_before() {
  if [[ -z $SLURMC_LATE && ! -e ${STOP_FILE:-} ]] && slurmc_within "$1"; then
    slurmc_log "the time limit is near: asking the step to stop"
    SLURMC_LATE=1
  fi
  [[ -z $SLURMC_LATE || -z ${STOP_FILE:-} || -e $STOP_FILE ]] || touch -- "$STOP_FILE" || true
}

# Between steps: ends the job, as a stop, when SECONDS are left.
slurmc_stop_if_late() {
  slurmc_within "$1" || return 0
  SLURMC_LATE=1
  slurmc_die 0 "the time limit is near: stopping before the step $2"
}

# Time to copy the results: a tenth of the limit, from 2 to 15 minutes, and at most half.
slurmc_default_kill_before() {
  local tenth=$((SLURMC_LIMIT / 10))
  SLURMC_KILL_BEFORE=$((tenth < 120 ? 120 : tenth > 900 ? 900 : tenth))
  ((SLURMC_KILL_BEFORE <= SLURMC_LIMIT / 2)) || SLURMC_KILL_BEFORE=$((SLURMC_LIMIT / 2))
}

slurmc_kill_before() {
  slurmc_within "$SLURMC_KILL_BEFORE" || return 0
  [[ -z $SLURMC_LATE && -e ${STOP_FILE:-} ]] || SLURMC_LATE=1
  SLURMC_KILL_BEFORE=$((SLURMC_KILL_BEFORE / 2)) # `always` steps get half of what is left
  slurmc_end "$SLURMC_STEP"
  SLURMC_STEP=
  rm -f -- "${STOP_FILE:-}" "${RELOAD_FILE:-}"
  slurmc_die 124 "the time limit is near: ended the step"
}

# Starts slurmc_signal_workers on each of the step's nodes, once a stop or a reload is asked for.
slurmc_signal_on_request() {
  [[ ${SLURMC_SIGNAL:-} && -z $SLURMC_SIGNALLER ]] || return 0
  [[ $SLURMC_LATE || -e ${STOP_FILE:-} || -e ${RELOAD_FILE:-} ]] || return 0
  slurmc_log "sending $SLURMC_SIGNAL to each worker, once it has a handler for it"
  set -m
  {
    unset SLURM_GPUS_PER_NODE # Slurm 21.08 does not let steps share GPUs, so this one takes none
    until slurmc_srun "$NNODES" 1 --overlap --mem=0 --gres=none --kill-on-bad-exit=0 bash -c \
      "$(declare -f slurmc_handles slurmc_signal_workers); slurmc_signal_workers $SLURMC_SIGNAL"; do sleep 10; done
  } &
  SLURMC_SIGNALLER=$!
  set +m
}

# Signals each worker's topmost process that has a handler. Signalling the whole step would kill
# the launcher, the workers' children, and any worker that is still starting.
slurmc_signal_workers() {
  local -A waiting
  local rank mark file pid top
  for ((rank = 0; rank < SLURMC_PROCS; rank++)); do waiting[$rank]=1; done
  while ((${#waiting[@]})); do
    for rank in "${!waiting[@]}"; do
      mark=SLURMC_WORKER_ID=$SLURM_JOB_ID:$SLURMD_NODENAME:$rank top=
      while [[ -z $top ]] && read -r file; do
        pid=${file//[^0-9]/}
        while grep -qszxF "$mark" "/proc/$pid/environ"; do
          if slurmc_handles "$pid" "$1"; then top=$pid; fi
          pid=$(grep -s ^PPid "/proc/$pid/status" | cut -f2)
        done
      done < <(grep -lszxF "$mark" /proc/[0-9]*/environ)
      if [[ $top ]] && kill -s "$1" "$top"; then unset "waiting[$rank]"; fi
    done
    ((${#waiting[@]} == 0)) || sleep 0.5
  done
}

# slurmc_handles PID SIGNAL
slurmc_handles() {
  [[ $(grep -s ^SigCgt "/proc/$1/status") =~ [0-9a-f]{8}$ ]] && ((0x${BASH_REMATCH[0]} >> ($(kill -l "$2") - 1) & 1))
}
