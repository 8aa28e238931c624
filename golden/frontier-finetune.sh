#!/bin/bash
# LoRA fine-tuning with the Trainer and ZeRO-3, from a model and data on NVMe.
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=frontier-finetune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=56
#SBATCH --time=00:15:00
#SBATCH --account=abc123
#SBATCH --qos=debug
#SBATCH --constraint=nvme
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

# slurmc_copy FROM TO [RSYNC_OPTION...]: TO becomes a copy of FROM, file or folder. It leaves the
# modes and times of folders alone, which may be someone else's, and deletes nothing.
slurmc_copy() {
  local from to
  from=$(realpath -e -- "$1") && to=$(realpath -m -- "$2") || return 1 # or rsync may read host:path
  if [[ -d $from ]]; then from+=/ to+=/; fi
  mkdir -p "${to%/*}/" && rsync -rltO --copy-unsafe-links --chmod=Du+rwx "${@:3}" "$from" "$to"
}

slurmc_stage_in() {
  slurmc_copy "$1" "$LOCAL_DIR/$2" || slurmc_die 5 "could not copy $1 to $LOCAL_DIR/$2"
}

# slurmc_stage_out FROM TO RSYNC_OPTION: tries twice, since nodes race to make the same link.
slurmc_stage_out() {
  local from=$LOCAL_DIR/$1
  if [[ ! -e $from ]]; then
    [[ $3 == --checksum ]] || slurmc_log "nothing to copy at $from"
  elif [[ $(realpath -m -- "$2")/ == "$(realpath -- "$LOCAL_DIR")"/* ]] ||
    ! { slurmc_copy "$from" "$2" "$3" || slurmc_copy "$from" "$2" --checksum; }; then
    slurmc_log "could not copy $from to $2"
    return 1
  fi
}

# slurmc_keep_conflicts FROM TO: saves this node's files that another node's have replaced at TO.
slurmc_keep_conflicts() {
  local from=$LOCAL_DIR/$1 to aside differing
  [[ -e $from ]] || return 0
  to=$(realpath -m -- "$2")
  aside=$to.conflicts/$SLURMD_NODENAME
  differing=$(slurmc_copy "$from" "$to" --no-times --checksum --dry-run --out-format=differs:%n) || return 1
  [[ $differing == *differs:* ]] || return 0 # rsync also names the sockets and pipes that it skips
  slurmc_log "another node has different files of the same name in $to: keeping these in $aside"
  if [[ -d $from ]]; then
    slurmc_copy "$from" "$aside" --no-times --checksum --compare-dest="$to"
  else
    slurmc_copy "$from" "$aside/${to##*/}"
  fi
}

# Marks the folder as this job's. One that is already there is refused, and is never removed.
slurmc_make_local() {
  [[ ! -e $LOCAL_DIR || -O $LOCAL_DIR.made ]] || slurmc_die 3 "$LOCAL_DIR is already there: remove it"
  if ! { mkdir -p "${LOCAL_DIR%/*}/" && : >"$LOCAL_DIR.made" && mkdir -p "$LOCAL_DIR"; }; then
    slurmc_die 3 "cannot make $LOCAL_DIR: set local_disk.dir to a disk that this node has"
  fi
}

slurmc_remove_local() {
  [[ -O $LOCAL_DIR.made ]] || return 0
  chmod -R u+rwX -- "$LOCAL_DIR" 2>/dev/null || true
  rm -rf -- "${LOCAL_DIR:?}" "$LOCAL_DIR.made"
}

# The allocation, as it was really given.
export NNODES=${SLURM_JOB_NUM_NODES:?submit this script with sbatch}
# Believe SLURM_GPUS_PER_NODE only if this job asked for it, and not an outer one.
[[ ${SLURM_GPUS_PER_NODE:-} && $(slurmc_ask %b) == *"gpu:$SLURM_GPUS_PER_NODE"* ]] || unset SLURM_GPUS_PER_NODE
: "${SLURM_GPUS_PER_NODE:=8}" # not exported, so srun does not see it
export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}
[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && ${SLURM_GPUS_ON_NODE:-$GPUS_PER_NODE} -ge $GPUS_PER_NODE ]] ||
  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got ${SLURM_GPUS_ON_NODE:-$GPUS_PER_NODE}"
SLURMC_CPUS=$SLURM_CPUS_PER_TASK
SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS
# srun would obey these, and they may come from a job that submitted this one.
unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_{GPUS,TRES}_PER_TASK SLURM_{CPUS,NTASKS}_PER_GPU \
  SLURM_GPUS "${!SLURM_CPU_BIND@}" SLURM_DISTRIBUTION SLURM_GPU_BIND SLURM_TRES_BIND

# Params: set one in the environment of sbatch to change it.
export PROJECT="${PROJECT-/lustre/orion/abc123/proj-shared}"
export MODEL="${MODEL-small-instruct}"

# The sizes of step train, on this many nodes.
size_train() {
  export SLURMC_PROCS=$GPUS_PER_NODE
  export WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  ((SLURMC_PROCS <= SLURMC_CPUS)) || slurmc_die 2 "step train has $SLURMC_PROCS tasks on each node and $SLURMC_CPUS CPUs: raise cpus_per_node"
  export DATA_PARALLEL=$WORLD_SIZE
  slurmc_batch target=64 micro=1
}
(size_train)

# While a step runs.
SLURMC_LATE='' SLURMC_STEP=''
unset STOP_FILE RELOAD_FILE
SLURMC_ASKED=0 SLURMC_END=$((1 << 40))
SLURMC_LIMIT=$(slurmc_seconds %l) || SLURMC_LIMIT=$SLURMC_END
slurmc_default_kill_before
slurmc_tick() { slurmc_kill_before; }

# A shared folder for this job's files. It is removed at the end if it is empty.
export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID

# However the job ends.
SLURMC_LOCAL=''
slurmc_finish() {
  SLURMC_EXIT=$?
  set +e
  trap : TERM
  trap - ERR
  slurmc_end "$SLURMC_STEP"
  slurmc_end "${SLURMC_SIGNALLER:-}"
  if [[ $SLURMC_LOCAL ]]; then
    if ! slurmc_running; then
      slurmc_log "Slurm is ending the job, so what it has on local disk is kept in $LOCAL_DIR on $SLURM_JOB_NODELIST"
    elif [[ $SLURMC_LOCAL == results ]] && ! slurmc_save_results; then
      slurmc_log "a copy failed, so everything is kept in $LOCAL_DIR on $SLURM_JOB_NODELIST"
      SLURMC_EXIT=$((SLURMC_EXIT ? SLURMC_EXIT : 5))
    else
      slurmc_each_node "$(declare -f slurmc_remove_local); slurmc_remove_local"
    fi
  fi
  rm -f "$SLURMC_SCRATCH".*
  rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true
  exit "$SLURMC_EXIT"
}
slurmc_set_traps

# This run's folder on each node's disk. A restart gets its own, and leaves the last one alone.
[[ -n ${USER:-} ]] || slurmc_unset USER
LOCAL_DIR="/mnt/bb/${USER}"
export LOCAL_DIR=${LOCAL_DIR%/}/slurmc-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
SLURMC_LOCAL=made
slurmc_each_node "$(declare -f slurmc_make_local slurmc_die slurmc_log); slurmc_make_local" || exit 3

# Setup.
trap 'slurmc_failed $? setup "$BASH_COMMAND"' ERR
set +u -a
set -- # or a sourced file would take the job's arguments for its own
module load PrgEnv-gnu/8.6.0 rocm/6.3.1 craype-accel-amd-gfx90a gcc/12.2.0
[[ -n ${PROJECT:-} ]] || slurmc_unset PROJECT
source "${PROJECT}/miniconda/etc/profile.d/conda.sh"
SLURMC_HOOK=$(conda shell.bash hook)
eval "$SLURMC_HOOK"
unset SLURMC_HOOK
conda activate "${PROJECT}/envs/torch-rocm"
unset IFS && set +afvxC -euo pipefail
trap - ERR
slurmc_set_traps # in case a sourced file set its own

# Rank 0 runs on the first node, and the others meet it there.
export NCCL_SOCKET_IFNAME=hsn0,hsn1,hsn2,hsn3
unset GLOO_SOCKET_IFNAME
export MASTER_ADDR=${SLURMC_HOSTS%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Caches.
SLURMC_CACHE=$(realpath -m -- "${LOCAL_DIR}/cache") && export SLURMC_CACHE
slurmc_make_caches() {
  mkdir -p "$SLURMC_CACHE"/{huggingface,torch,triton,miopen} || slurmc_die 3 "cannot write in $SLURMC_CACHE: change caches.dir"
}
slurmc_each_node "$(declare -f slurmc_make_caches slurmc_die slurmc_log); slurmc_make_caches" || exit 3
export HF_HUB_CACHE=$SLURMC_CACHE/huggingface/hub HF_DATASETS_CACHE=$SLURMC_CACHE/huggingface/datasets \
  HF_XET_CACHE=$SLURMC_CACHE/huggingface/xet HF_ASSETS_CACHE=$SLURMC_CACHE/huggingface/assets \
  HF_MODULES_CACHE=$SLURMC_CACHE/huggingface/modules
export TORCH_HOME=$SLURMC_CACHE/torch TORCHINDUCTOR_CACHE_DIR=$SLURMC_CACHE/torch/inductor \
  TORCH_EXTENSIONS_DIR=$SLURMC_CACHE/torch/extensions
export TRITON_CACHE_DIR=$SLURMC_CACHE/triton
export MIOPEN_USER_DB_PATH=$SLURMC_CACHE/miopen MIOPEN_CUSTOM_CACHE_DIR=$SLURMC_CACHE/miopen

# Environment.
export FI_MR_CACHE_MONITOR=kdreg2
export FI_CXI_DEFAULT_CQ_SIZE=131072
export FI_CXI_DEFAULT_TX_SIZE=2048
export FI_CXI_RX_MATCH_MODE=hybrid
export NCCL_NET_GDR_LEVEL=PHB
export NCCL_CROSS_NIC=1
export http_proxy=http://proxy.ccs.ornl.gov:3128/
export https_proxy=http://proxy.ccs.ornl.gov:3128/
export no_proxy="localhost,127.0.0.0/8,*.ccs.ornl.gov"
slurmc_prepend LD_LIBRARY_PATH "${PROJECT}/aws-ofi-rccl/lib"
export FI_PROVIDER=cxi
export CC=cc
export CXX=CC
export CMAKE_C_COMPILER=cc
export CMAKE_CXX_COMPILER=CC
export ROCM_HOME=/opt/rocm-6.3.1
export PYTORCH_ROCM_ARCH=gfx90a
export PYTORCH_HIP_ALLOC_CONF=expandable_segments:False
export HSA_XNACK=0
export AMDSMI_GPU_METRICS_CACHE_MS=5000
export DS_ACCELERATOR=cuda
export HF_HUB_OFFLINE=1
export TRANSFORMERS_OFFLINE=1
export TOKENIZERS_PARALLELISM=false
export WANDB_HTTP_TIMEOUT=90
((NNODES == 1)) || slurmc_each_node \
  "$(declare -f slurmc_check_interface slurmc_check_head slurmc_interface slurmc_die slurmc_log); slurmc_check_interface && slurmc_check_head" || exit 3

# Stage in.
slurmc_copy_in() {
  slurmc_stage_in "${PROJECT}/models/${MODEL}" model
  slurmc_stage_in "${PROJECT}/data/questions" data
}
slurmc_each_node "$(declare -f slurmc_copy_in slurmc_stage_in slurmc_copy slurmc_die slurmc_log); slurmc_copy_in" || exit 5

# Stage out, which runs at the end. The first node's files win, and the others' are kept.
slurmc_copy_out() {
  local _failed=0
  slurmc_stage_out checkpoints "${PROJECT}/checkpoints/${MODEL}-${SLURM_JOB_ID}" --ignore-times || _failed=1
  return "$_failed"
}
slurmc_prefer_first() {
  local _failed=0
  slurmc_stage_out checkpoints "${PROJECT}/checkpoints/${MODEL}-${SLURM_JOB_ID}" --checksum || _failed=1
  return "$_failed"
}
slurmc_compare() {
  local _failed=0
  slurmc_keep_conflicts checkpoints "${PROJECT}/checkpoints/${MODEL}-${SLURM_JOB_ID}" || _failed=1
  return "$_failed"
}
slurmc_save_results() {
  local _failed=0
  slurmc_each_node "$(declare -f slurmc_copy_out slurmc_stage_out slurmc_log slurmc_copy); slurmc_copy_out" || _failed=1
  ((SLURM_JOB_NUM_NODES == 1)) || slurmc_srun 1 1 bash -euo pipefail -c "$(declare -f slurmc_prefer_first slurmc_stage_out slurmc_log slurmc_copy); slurmc_prefer_first" || _failed=1
  ((SLURM_JOB_NUM_NODES == 1)) || slurmc_each_node "$(declare -f slurmc_compare slurmc_keep_conflicts slurmc_copy slurmc_log); slurmc_compare" || _failed=1
  return "$_failed"
}
SLURMC_LOCAL=results

# Step communication-test.
task_communication-test() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  export RANK=$((NODE_RANK * SLURMC_PROCS + SLURM_LOCALID)) LOCAL_RANK=$SLURM_LOCALID
  export LOCAL_WORLD_SIZE=$SLURMC_PROCS
  exec python train.py
}
step_communication-test() {
  local -x SLURMC_PROCS=$GPUS_PER_NODE
  local -x WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  ((SLURMC_PROCS <= SLURMC_CPUS)) || slurmc_die 2 "step communication-test has $SLURMC_PROCS tasks on each node and $SLURMC_CPUS CPUs: raise cpus_per_node"
  slurmc_watch slurmc_launch communication-test "$NNODES" "$SLURMC_PROCS" \
    ${SLURM_GPUS_ON_NODE:+--gpus-per-node="$SLURM_GPUS_ON_NODE"} bash -c \
    "$(declare -f slurmc_task task_communication-test slurmc_interface); slurmc_task task_communication-test"
  ((SLURMC_STATUS == 0)) || exit "$SLURMC_STATUS"
}

# Step baseline.
task_baseline() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  export RANK=$((NODE_RANK * SLURMC_PROCS + SLURM_LOCALID)) LOCAL_RANK=$SLURM_LOCALID
  export LOCAL_WORLD_SIZE=$SLURMC_PROCS
  set +u -a
  # shellcheck disable=SC2034 # set -a exports what this sets
  {
    ((LOCAL_RANK == 0)) || WANDB_MODE=disabled
  }
  unset IFS && set +afvxC -u
  exec python scripts/answer.py --model_path "${LOCAL_DIR}/model" --dataset_path "${LOCAL_DIR}/data/test.json" \
    --seed 7 --sample_size 20
}
step_baseline() {
  local -x SLURMC_PROCS=$GPUS_PER_NODE
  local -x WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  ((SLURMC_PROCS <= SLURMC_CPUS)) || slurmc_die 2 "step baseline has $SLURMC_PROCS tasks on each node and $SLURMC_CPUS CPUs: raise cpus_per_node"
  slurmc_watch slurmc_launch baseline "$NNODES" "$SLURMC_PROCS" \
    ${SLURM_GPUS_ON_NODE:+--gpus-per-node="$SLURM_GPUS_ON_NODE"} bash -c \
    "$(declare -f slurmc_task task_baseline slurmc_interface); slurmc_task task_baseline"
  ((SLURMC_STATUS == 0)) || exit "$SLURMC_STATUS"
}

# Step train.
task_train() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  export RANK=$((NODE_RANK * SLURMC_PROCS + SLURM_LOCALID)) LOCAL_RANK=$SLURM_LOCALID
  export LOCAL_WORLD_SIZE=$SLURMC_PROCS
  set +u -a
  # shellcheck disable=SC2034 # set -a exports what this sets
  {
    ((LOCAL_RANK == 0)) || WANDB_MODE=disabled
  }
  unset IFS && set +afvxC -u
  exec python scripts/finetune.py --model_path "${LOCAL_DIR}/model" --dataset_path "${LOCAL_DIR}/data/test.json" \
    --output_dir "${LOCAL_DIR}/checkpoints" --deepspeed configs/zero3.json --bf16 --seed 7 --num_train_epochs 1 \
    --learning_rate 2e-5 --per_device_train_batch_size "${MICRO_BATCH}" --gradient_accumulation_steps "${GRAD_ACCUM}" \
    --lora_r 16 --lora_alpha 32 --lora_dropout 0.05 --logging_steps 1 --run_inference_after_training
}
step_train() {
  local SLURMC_PROCS WORLD_SIZE DATA_PARALLEL GLOBAL_BATCH MICRO_BATCH GRAD_ACCUM
  size_train
  slurmc_watch slurmc_launch train "$NNODES" "$SLURMC_PROCS" \
    ${SLURM_GPUS_ON_NODE:+--gpus-per-node="$SLURM_GPUS_ON_NODE"} bash -c \
    "$(declare -f slurmc_task task_train slurmc_interface); slurmc_task task_train"
  ((SLURMC_STATUS == 0)) || exit "$SLURMC_STATUS"
}

step_communication-test
step_baseline
step_train
