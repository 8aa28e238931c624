#!/bin/bash
# GRPO with ZeRO-3 and colocated vLLM. Set any param in the environment of sbatch.
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=accelerate-grpo
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=2-00:00:00
#SBATCH --output=logs/%x-%j.out
#SBATCH --error=logs/%x-%j.err
#SBATCH --open-mode=append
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

slurmc_set_traps() {
  ((BASHPID == $$)) || return 0 # an `always` step's subshell must not end the job a second time
  trap slurmc_finish EXIT
  trap 'exit 143' TERM
}

slurmc_unset() { slurmc_die 2 "$1 has no value: export it before sbatch, or set it in the spec"; }
slurmc_holds() { ! [[ -z $1 || ${1,,} =~ ^(0|false|no|off)$ ]]; }

# Makes the variable NAME `true` or empty.
slurmc_bool() {
  case ${!1,,} in
    1 | true | yes | on) export "$1=true" ;;
    "" | 0 | false | no | off) export "$1=" ;;
    *) slurmc_die 2 "$1 must be true or false" ;;
  esac
}

# slurmc_split NAME TEXT: fills SLURMC_WORDS_<NAME> by shell quoting rules, and expands nothing.
slurmc_split() {
  local -n words=SLURMC_WORDS_$1
  local word='' open='' started='' char i
  words=()
  for ((i = 0; i < ${#2}; i++)); do
    char=${2:i:1}
    if [[ $char == "$open" ]]; then
      open=
    elif [[ $char == \\ && (-z $open || ($open == \" && ${2:i+1:1} == [\$\`\"\\$'\n'])) ]]; then
      i=$((i + 1)) && char=${2:i:1}
      [[ $char ]] || open=backslash
      [[ $char == $'\n' ]] || word+=$char started=1
    elif [[ -z $open && $char == [\'\"] ]]; then
      open=$char started=1
    elif [[ $open || $char != [$' \t\n'] ]]; then
      word+=$char started=1
    elif [[ $started ]]; then
      words+=("$word") word='' started=''
    fi
  done
  [[ -z $open ]] || slurmc_die 2 "$1 ends inside a quote, or in a backslash"
  [[ -z $started ]] || words+=("$word")
}

# slurmc_record_env FILE SECRET...: masks names that look secret, and values that hold a named secret.
slurmc_record_env() {
  local _name _value _secret
  for _name in $(compgen -e); do
    _value=${!_name-}
    [[ ! ${_name^^} =~ TOKEN|KEY|SECRET|PASSWORD ]] || _value=MASKED
    for _secret in "${@:2}"; do
      [[ -z ${!_secret:-} || $_value != *"${!_secret}"* ]] || _value=MASKED
    done
    printf '%s=%q\n' "$_name" "$_value"
  done >"$1"
}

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

# Prints this node's IPv4 address on the interface.
slurmc_address() {
  slurmc_check_interface
  [[ $(ip -o -4 addr show dev "$(slurmc_interface)") =~ inet\ ([0-9.]+) ]] ||
    slurmc_die 3 "'$NCCL_SOCKET_IFNAME' has no IPv4 address: change network.interface or network.address"
  echo "${BASH_REMATCH[1]}"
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
[[ $NNODES =~ ^(2|4)$ ]] || slurmc_die 2 "the job has $NNODES node(s), and the spec allows 2 or 4"
export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}
[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && ${SLURM_GPUS_ON_NODE:-0} -ge $GPUS_PER_NODE ]] ||
  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got ${SLURM_GPUS_ON_NODE:-0}"
printf -v START_TIME '%(%Y%m%d-%H%M%S)T' -1
export START_TIME
SLURMC_CPUS=$(tr , '\n' <<<"$SLURM_JOB_CPUS_PER_NODE" | cut -d'(' -f1 | sort -rn | tail -n 1)
SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS
# srun would obey these, and they may come from a job that submitted this one.
unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_{GPUS,TRES}_PER_TASK SLURM_{CPUS,NTASKS}_PER_GPU \
  SLURM_GPUS "${!SLURM_CPU_BIND@}" SLURM_CPUS_PER_TASK SLURM_DISTRIBUTION SLURM_GPU_BIND SLURM_TRES_BIND

# Params: set one in the environment of sbatch to change it.
export WORKSPACE="${WORKSPACE-/shared/grpo}"
export TRAIN_SCRIPT="${TRAIN_SCRIPT-grpo.py}"
export TRAIN_ARGS="${TRAIN_ARGS---config configs/grpo.yaml}"
slurmc_split TRAIN_ARGS "$TRAIN_ARGS"
export ACCELERATE_CONFIG="${ACCELERATE_CONFIG-configs/accelerate-zero3.yaml}"
# Modules to load first.
export MODULES="${MODULES-}"
slurmc_split MODULES "$MODULES"
export INTERFACE="${INTERFACE-bond0}"
# On each node's own disk.
if [[ ! -v CACHE_BASE ]]; then
  [[ -v USER ]] || slurmc_unset USER
  export CACHE_BASE="/raid/${USER}/cache"
fi
export RESET_CACHE="${RESET_CACHE-}"
slurmc_bool RESET_CACHE
if [[ ! -v LOG_DIR ]]; then
  export LOG_DIR="logs/run-${SLURM_JOB_ID}-${START_TIME}"
fi
# Shared by the nodes.
if [[ ! -v CHECKPOINT_DIR ]]; then
  export CHECKPOINT_DIR="${WORKSPACE}/checkpoints/${SLURM_JOB_ID}"
fi
# A checkpoint that was saved on the same number of nodes.
export RESUME="${RESUME-}"
# Log what NCCL and PyTorch do. It is slower.
export DEBUG="${DEBUG-}"
slurmc_bool DEBUG

# The sizes of step train, on this many nodes.
size_train() {
  export SLURMC_PROCS=$GPUS_PER_NODE
  export WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  export DATA_PARALLEL=$WORLD_SIZE
  slurmc_batch target=64 micro=1
}
(size_train)

# While a step runs.
SLURMC_LATE='' SLURMC_STEP=''
unset STOP_FILE RELOAD_FILE
SLURMC_ASKED=0 SLURMC_END=$((1 << 40))
SLURMC_LIMIT=$(slurmc_seconds %l) || SLURMC_LIMIT=$SLURMC_END
((SLURMC_LIMIT > 1200)) || slurmc_die 2 "the time limit must exceed stop_before, 20m"
slurmc_tick() { slurmc_stop_before 1200; }

[[ -n ${WORKSPACE:-} ]] || slurmc_unset WORKSPACE
CDPATH='' cd -- "${WORKSPACE}" || slurmc_die 3 "cannot enter the workdir ${WORKSPACE}"

# A shared folder for this job's files. It is removed at the end if it is empty.
[[ -n ${LOG_DIR:-} ]] || slurmc_unset LOG_DIR
RUN_DIR=$(realpath -ms -- "${LOG_DIR}")
export RUN_DIR
[[ -d $RUN_DIR ]] || SLURMC_MADE_RUN_DIR=1
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID
: >"$SLURMC_SCRATCH.in-use" || exit 3 # so that no other job finds it empty

# However the job ends.
slurmc_finish() {
  SLURMC_EXIT=$?
  set +e
  trap : TERM
  trap - ERR
  slurmc_end "$SLURMC_STEP"
  slurmc_end "${SLURMC_SIGNALLER:-}"
  rm -f "$SLURMC_SCRATCH".*
  [[ -z ${SLURMC_MADE_RUN_DIR:-} ]] || rmdir "$RUN_DIR" 2>/dev/null || true
  exit "$SLURMC_EXIT"
}
slurmc_set_traps
rm -f -- "${RUN_DIR}/STOP" # left by an earlier job

# Setup.
trap 'slurmc_failed $? setup "$BASH_COMMAND"' ERR
set +u -a
declare -a SLURMC_WORDS_MODULES
slurmc_split MODULES "$MODULES"
SLURMC_MODULES=("${SLURMC_WORDS_MODULES[@]}")
((${#SLURMC_MODULES[@]} == 0)) || module load "${SLURMC_MODULES[@]}"
unset IFS && set +afvxC -euo pipefail
trap - ERR

# Rank 0 runs on the first node, and the others meet it there.
export NCCL_SOCKET_IFNAME="${INTERFACE}"
[[ $NCCL_SOCKET_IFNAME != auto ]] || unset NCCL_SOCKET_IFNAME
unset GLOO_SOCKET_IFNAME
MASTER_ADDR=$(slurmc_srun 1 1 bash -c "$(declare -f slurmc_address slurmc_check_interface slurmc_interface slurmc_die slurmc_log); slurmc_address") || exit 3
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Caches.
[[ -n ${CACHE_BASE:-} ]] || slurmc_unset CACHE_BASE
SLURMC_CACHE=$(realpath -m -- "${CACHE_BASE}") && export SLURMC_CACHE
slurmc_reset_caches() {
  [[ $SLURMC_CACHE != / ]] || slurmc_die 2 "caches.dir is /: give it a folder"
  rm -rf -- "${SLURMC_CACHE:?}"/{huggingface,torch,triton,wandb,tmp}
}
if slurmc_holds "${RESET_CACHE:-}"; then
  slurmc_each_node "$(declare -f slurmc_reset_caches slurmc_die slurmc_log); slurmc_reset_caches" || exit 3
fi
slurmc_make_caches() {
  mkdir -p "$SLURMC_CACHE"/{huggingface,torch,triton,wandb,tmp} || slurmc_die 3 "cannot write in $SLURMC_CACHE: change caches.dir"
}
slurmc_each_node "$(declare -f slurmc_make_caches slurmc_die slurmc_log); slurmc_make_caches" || exit 3
export HF_HUB_CACHE=$SLURMC_CACHE/huggingface/hub HF_DATASETS_CACHE=$SLURMC_CACHE/huggingface/datasets \
  HF_XET_CACHE=$SLURMC_CACHE/huggingface/xet HF_ASSETS_CACHE=$SLURMC_CACHE/huggingface/assets \
  HF_MODULES_CACHE=$SLURMC_CACHE/huggingface/modules
export TORCH_HOME=$SLURMC_CACHE/torch TORCHINDUCTOR_CACHE_DIR=$SLURMC_CACHE/torch/inductor \
  TORCH_EXTENSIONS_DIR=$SLURMC_CACHE/torch/extensions
export TRITON_CACHE_DIR=$SLURMC_CACHE/triton
export WANDB_CACHE_DIR=$SLURMC_CACHE/wandb
export TMPDIR=$SLURMC_CACHE/tmp

# Environment.
if slurmc_holds "${DEBUG:-}"; then
  export NCCL_DEBUG=INFO
fi
if slurmc_holds "${DEBUG:-}"; then
  export TORCH_DISTRIBUTED_DEBUG=DETAIL
fi
slurmc_record_env "$RUN_DIR/environment.txt"
((NNODES == 1)) || slurmc_each_node \
  "$(declare -f slurmc_check_interface slurmc_check_head slurmc_interface slurmc_die slurmc_log); slurmc_check_interface && slurmc_check_head" || exit 3

# Step train.
worker_train() {
  # A config for one process may start it with no ranks.
  ((WORLD_SIZE > 1)) || export RANK=0 LOCAL_RANK=0
  declare -a SLURMC_WORDS_TRAIN_ARGS
  slurmc_split TRAIN_ARGS "$TRAIN_ARGS"
  exec python "${TRAIN_SCRIPT}" "${SLURMC_WORDS_TRAIN_ARGS[@]}" --output_dir "${CHECKPOINT_DIR}" \
    --per_device_train_batch_size "${MICRO_BATCH}" --gradient_accumulation_steps "${GRAD_ACCUM}" \
    ${RESUME:+--resume_from_checkpoint "${RESUME}"}
}
task_train() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  SLURMC_WORKER="$(declare -f worker_train slurmc_split slurmc_die slurmc_log); worker_train" && export SLURMC_WORKER
  exec uv run accelerate launch --config_file "${ACCELERATE_CONFIG}" --num_machines="${NNODES}" \
    --num_processes="${WORLD_SIZE}" --machine_rank="${NODE_RANK}" --main_process_ip="${MASTER_ADDR}" \
    --main_process_port="${MASTER_PORT}" --rdzv_backend=static --gpu_ids=all --deepspeed_multinode_launcher=standard \
    --no_python bash -uc "eval \"\$SLURMC_WORKER\""
}
attempt_train() {
  local SLURMC_PROCS WORLD_SIZE DATA_PARALLEL GLOBAL_BATCH MICRO_BATCH GRAD_ACCUM
  size_train
  slurmc_watch slurmc_launch train "$NNODES" 1 bash -c \
    "$(declare -f slurmc_task slurmc_logged task_train slurmc_interface worker_train slurmc_split slurmc_die slurmc_log); slurmc_task slurmc_logged train task_train"
}
step_train() {
  slurmc_stop_if_late 1200 train
  local -x STOP_FILE
  STOP_FILE=$(realpath -ms -- "${RUN_DIR}/STOP")
  mkdir -p "${STOP_FILE%/*}/"
  slurmc_attempts attempt_train 0 0 3600
}

step_train
