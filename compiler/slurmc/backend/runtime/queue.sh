#!/bin/bash
# Asking Slurm about this job and others.

# Prints one squeue field. An array's own id lists all of its tasks, so pick this job's line.
slurmc_ask() {
  squeue -h --states=all -j "$SLURM_JOB_ID" -o "%A $1" 2>/dev/null | grep "^$SLURM_JOB_ID " | cut -d' ' -f2
}

# False after scancel, the time limit or a node's death, when Slurm allows no new step.
slurmc_running() {
  local state
  state=$(slurmc_ask %T) || state=RUNNING
  [[ $state == RUNNING ]]
}

# Prints a squeue time field in seconds. An unlimited one is very long.
slurmc_seconds() {
  local clock
  clock=$(slurmc_ask "$1") || return 1
  if [[ $clock =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]]; then
    set -- "${BASH_REMATCH[@]}"
    echo $((((10#0$3 * 24 + 10#0$5) * 60 + 10#$6) * 60 + 10#$7))
  else
    echo $((1 << 32))
  fi
}

# Waits up to SECONDS for jobs of this name and user that started earlier. The order is total, so
# two never wait for each other.
slurmc_handover() {
  local deadline=$((SECONDS + $1)) queue own id array older told=
  sleep 1 # start times are whole seconds
  while true; do
    older='(squeue did not answer)'
    if own=$(slurmc_ask %F) && queue=$(SLURM_TIME_FORMAT=%s squeue -h --me --name="$SLURM_JOB_NAME" \
      --states=RUNNING,SUSPENDED,COMPLETING -o '%S %A %F' | sort -k1,1n -k2,2n); then
      older=
      while read -r _ id array && [[ $id != "$SLURM_JOB_ID" ]]; do
        [[ $array == "$own" ]] || older=$id
      done <<<"$queue"
    fi
    [[ $older ]] || return 0
    ((SECONDS < deadline)) || slurmc_die 4 "the older job $older is still running: end it, or raise handover"
    [[ $older == "$told" ]] || slurmc_log "waiting for the older job $older to end"
    told=$older
    sleep $((deadline - SECONDS < 5 ? deadline - SECONDS : 5))
  done
}

# Requeues a job that the time limit stopped, until it has restarted so often.
slurmc_requeue() {
  [[ $SLURMC_LATE && ($SLURMC_EXIT == 0 || $SLURMC_EXIT == 124) ]] || return 0
  if ((${SLURM_RESTART_COUNT:-0} < $1)); then
    slurmc_log "requeueing the job"
    scontrol requeue "$(slurmc_ask %i)" || slurmc_die 1 "Slurm refused to requeue the job"
  else
    slurmc_log "not requeueing: the job has restarted ${SLURM_RESTART_COUNT:-0} time(s)"
  fi
}
