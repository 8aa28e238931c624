#!/bin/bash
# A month of pretraining that keeps its nodes. Touch logs/STOP to end it after a checkpoint, or
# logs/RELOAD to restart it with what configs/run-args.sh says by then.
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=aws-pretrain
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:8
#SBATCH --cpus-per-task=96
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=30-00:00:00
#SBATCH --partition=dev
#SBATCH --output=logs/%x-%j.out
#SBATCH --error=logs/%x-%j.err
#SBATCH --open-mode=append
# shellcheck source=/dev/null
set -euo pipefail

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

# The ERR trap of the spec's own bash, which may have turned errexit off.
slurmc_failed() {
  [[ $- != *e* ]] || slurmc_die "$1" "$2 failed with status $1 at: $3"
}

slurmc_set_traps() {
  ((BASHPID == $$)) || return 0 # an `always` step's subshell must not end the job a second time
  trap slurmc_finish EXIT
  trap 'exit 143' TERM
}

slurmc_unset() { slurmc_die 2 "$1 has no value: export it before sbatch, or set it in the spec"; }
slurmc_prepend() { [[ -z $2 ]] || export "$1=$2${!1:+:${!1}}"; }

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

# Prints this node's first interface that has an address and that NCCL_SOCKET_IFNAME selects.
slurmc_interface() {
  local list=${NCCL_SOCKET_IFNAME:-} link name names matches
  IFS=, read -ra names <<<"${list#^}"
  while IFS=/ read -r _ _ _ _ link _; do
    grep -qsE "^$link\s| [01]0 .. +$link$" /proc/net/route /proc/net/if_inet6 || continue
    matches=$(for name in "${names[@]#=}"; do
      [[ $link != "$name" && (${names[0]} == =* || $link != "${name:-,}"*) ]] || echo yes; done)
    if [[ ($matches && $list != ^*) || (! $matches && $list == ^*) ]]; then echo "$link" && break; fi
  done < <(grep -H . /sys/class/net/*/ifindex | sort -t: -nk2)
}

slurmc_check_interface() {
  [[ -z ${NCCL_SOCKET_IFNAME:-} || $(slurmc_interface) ]] || slurmc_die 3 \
    "no interface matches '$NCCL_SOCKET_IFNAME': set network.interface to one of $(cd /sys/class/net && echo *)"
}

slurmc_check_head() {
  (: >"/dev/udp/$MASTER_ADDR/9") 2>/dev/null ||
    slurmc_die 3 "cannot find or reach the first node, $MASTER_ADDR: try the other network.address"
}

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

# The allocation, as it was really given.
export NNODES=${SLURM_JOB_NUM_NODES:?submit this script with sbatch}
[[ $NNODES =~ ^(1|2|4|8|16)$ ]] || slurmc_die 2 "the job has $NNODES node(s), and the spec allows 1, 2, 4, 8 or 16"
# Believe SLURM_GPUS_PER_NODE only if this job asked for it, and not an outer one.
[[ ${SLURM_GPUS_PER_NODE:-} && $(slurmc_ask %b) == *"gpu:$SLURM_GPUS_PER_NODE"* ]] || unset SLURM_GPUS_PER_NODE
: "${SLURM_GPUS_PER_NODE:=8}" # not exported, so srun does not see it
export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}
[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && ${SLURM_GPUS_ON_NODE:-0} -ge $GPUS_PER_NODE ]] ||
  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got ${SLURM_GPUS_ON_NODE:-0}"
SLURMC_CPUS=$SLURM_CPUS_PER_TASK
SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS
# srun would obey these, and they may come from a job that submitted this one.
unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_{GPUS,TRES}_PER_TASK SLURM_{CPUS,NTASKS}_PER_GPU \
  SLURM_GPUS "${!SLURM_CPU_BIND@}" SLURM_DISTRIBUTION SLURM_GPU_BIND SLURM_TRES_BIND

# Params: set one in the environment of sbatch to change it.
export PROJECT="${PROJECT-/fsx/pretrain}"

# The sizes of step train, on this many nodes.
size_train() {
  export SLURMC_PROCS=$GPUS_PER_NODE
  export WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  export DATA_PARALLEL=$WORLD_SIZE
  slurmc_batch target=524288 seq_len=4096 max_micro=4
}
(size_train)

# While a step runs.
SLURMC_LATE='' SLURMC_STEP=''
unset STOP_FILE RELOAD_FILE
SLURMC_ASKED=0 SLURMC_END=$((1 << 40))
SLURMC_LIMIT=$(slurmc_seconds %l) || SLURMC_LIMIT=$SLURMC_END
((SLURMC_LIMIT > 4200)) || slurmc_die 2 "the time limit must exceed stop_before, 1h10m"
slurmc_tick() { slurmc_stop_before 4200; }

[[ -n ${PROJECT:-} ]] || slurmc_unset PROJECT
CDPATH='' cd -- "${PROJECT}" || slurmc_die 3 "cannot enter the workdir ${PROJECT}"

# A shared folder for this job's files. It is removed at the end if it is empty.
export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID

# However the job ends.
slurmc_finish() {
  SLURMC_EXIT=$?
  set +e
  trap : TERM
  trap - ERR
  slurmc_end "$SLURMC_STEP"
  slurmc_end "${SLURMC_SIGNALLER:-}"
  rm -f "$SLURMC_SCRATCH".*
  rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true
  exit "$SLURMC_EXIT"
}
slurmc_set_traps

slurmc_handover 1800
rm -f -- logs/STOP logs/RELOAD # left by an earlier job

# Setup.
trap 'slurmc_failed $? setup "$BASH_COMMAND"' ERR
set +u -a
source .venv/bin/activate
unset IFS && set +afvxC -euo pipefail
trap - ERR
slurmc_set_traps # in case a sourced file set its own

# Rank 0 runs on the first node, and the others meet it there.
export NCCL_SOCKET_IFNAME=en
unset GLOO_SOCKET_IFNAME
export MASTER_ADDR=${SLURMC_HOSTS%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Environment.
slurmc_prepend PYTHONPATH "${PROJECT}"
slurmc_prepend LD_LIBRARY_PATH "${PROJECT}/.venv/lib/python3.10/site-packages/nvidia/cudnn/lib"
export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
export TOKENIZERS_PARALLELISM=false
((NNODES == 1)) || slurmc_each_node \
  "$(declare -f slurmc_check_interface slurmc_check_head slurmc_interface slurmc_die slurmc_log); slurmc_check_interface && slurmc_check_head" || exit 3

# Step train.
worker_train() {
  exec python -m pretrain.fsdp --data "${DATA}" --weights "${WEIGHTS}" --model_size full --batch_size "${MICRO_BATCH}" \
    --grad_accum "${GRAD_ACCUM}" --seq_len 4096 --max_steps "${MAX_STEPS}" --lr_horizon "${LR_HORIZON}" \
    --peak_lr "${PEAK_LR}" --warmup_steps 2000 --ckpt_every 2000 --ckpt_dir checkpoints
}
task_train() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  SLURMC_WORKER="$(declare -f worker_train); worker_train" && export SLURMC_WORKER
  exec torchrun --nnodes="${NNODES}" --nproc-per-node="${SLURMC_PROCS}" --node-rank="${NODE_RANK}" \
    --master-addr="${MASTER_ADDR}" --master-port="${MASTER_PORT}" --no-python bash -uc "eval \"\$SLURMC_WORKER\""
}
attempt_train() {
  local SLURMC_PROCS WORLD_SIZE DATA_PARALLEL GLOBAL_BATCH MICRO_BATCH GRAD_ACCUM
  size_train
  trap 'slurmc_failed $? before_attempt "$BASH_COMMAND"' ERR
  set +u -a
  source configs/run-args.sh
  ./check-gpus.sh || exit 3
  df -h .
  unset IFS && set +afvxC -euo pipefail
  trap - ERR
  slurmc_set_traps
  [[ -v DATA ]] || slurmc_unset DATA
  [[ -v WEIGHTS ]] || slurmc_unset WEIGHTS
  [[ -v MAX_STEPS ]] || slurmc_unset MAX_STEPS
  [[ -v LR_HORIZON ]] || slurmc_unset LR_HORIZON
  [[ -v PEAK_LR ]] || slurmc_unset PEAK_LR
  slurmc_watch slurmc_launch train "$NNODES" 1 bash -c \
    "$(declare -f slurmc_task task_train slurmc_interface worker_train); slurmc_task task_train"
}
step_train() {
  slurmc_stop_if_late 4200 train
  local -x STOP_FILE
  STOP_FILE=$(realpath -ms -- logs/STOP)
  mkdir -p "${STOP_FILE%/*}/"
  local -x RELOAD_FILE
  RELOAD_FILE=$(realpath -ms -- logs/RELOAD)
  mkdir -p "${RELOAD_FILE%/*}/"
  slurmc_attempts attempt_train 3 60 3600
}

step_train
