#!/bin/bash
# Running a step more than once on the same nodes.

# slurmc_attempts FUNCTION RETRIES DELAY RESET_AFTER: FUNCTION runs one attempt and sets
# SLURMC_STATUS. A stop beats a reload, and a crash is a crash whatever was asked for.
slurmc_attempts() {
  local -x ATTEMPT
  local _crashes=0 _began _ended _asked
  for ((ATTEMPT = 1; ; ATTEMPT++)); do
    rm -f -- "${RELOAD_FILE:-}" # a fresh start answers it
    if [[ -e ${STOP_FILE:-} ]]; then rm -f -- "$STOP_FILE" && slurmc_die 0 "stopped as asked"; fi
    printf -v _began '%(%s)T' -1
    SLURMC_STATUS=1
    "$1"
    printf -v _ended '%(%s)T' -1
    _asked=
    [[ ! -e ${RELOAD_FILE:-} ]] || _asked=reload
    # A step that nothing can ask to stop has finished, however late it is.
    [[ $SLURMC_STATUS != 0 || $_asked || ${STOP_FILE:-}${SLURMC_SIGNAL:-} ]] || return 0
    [[ ! -e ${STOP_FILE:-} && -z $SLURMC_LATE ]] || _asked=stop
    rm -f -- "${STOP_FILE:-}" "${RELOAD_FILE:-}"
    case $SLURMC_STATUS:$_asked in
      0:) return 0 ;;
      0:stop) slurmc_die 0 "stopped as asked" ;;
      0:reload) _crashes=0 && slurmc_log "reloading as asked" ;;
      *:stop) SLURMC_LATE='' && exit "$SLURMC_STATUS" ;;
      *)
        _crashes=$((_ended - _began < $4 ? _crashes + 1 : 1))
        ((_crashes <= $2)) && [[ ! -e $SLURMC_SCRATCH.final ]] && slurmc_running || exit "$SLURMC_STATUS"
        slurmc_log "retry $_crashes of $2"
        slurmc_pause "$3"
        ;;
    esac
  done
}

# Waits SECONDS before a retry, unless a stop is asked for.
slurmc_pause() {
  local _left
  local -x SLURMC_SIGNAL='' # there is no worker to signal
  for ((_left = $1; ; _left--)); do
    slurmc_tick
    if [[ -e ${STOP_FILE:-} || $SLURMC_LATE ]]; then
      rm -f -- "${STOP_FILE:-}" "${RELOAD_FILE:-}"
      slurmc_die "$SLURMC_STATUS" "asked to stop, so there is no retry"
    fi
    ((_left)) || return 0
    sleep 1
  done
}
