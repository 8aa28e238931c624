#!/bin/bash
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=sft
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --time=04:00:00
#SBATCH --output=%x-%j.out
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

# The allocation, as it was really given.
export NNODES=${SLURM_JOB_NUM_NODES:?submit this script with sbatch}
export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}
[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && ${SLURM_GPUS_ON_NODE:-0} -ge $GPUS_PER_NODE ]] ||
  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got ${SLURM_GPUS_ON_NODE:-0}"
SLURMC_CPUS=$SLURM_CPUS_PER_TASK
SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS
# srun would obey these, and they may come from a job that submitted this one.
unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_{GPUS,TRES}_PER_TASK SLURM_{CPUS,NTASKS}_PER_GPU \
  SLURM_GPUS "${!SLURM_CPU_BIND@}" SLURM_DISTRIBUTION SLURM_GPU_BIND SLURM_TRES_BIND

# A shared folder for this job's files. It is removed at the end if it is empty.
export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID
slurmc_finish() { rm -f "$SLURMC_SCRATCH".*; rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true; }
trap slurmc_finish EXIT

# Rank 0 runs on the first node, and the others meet it there.
export NCCL_SOCKET_IFNAME=bond0
unset GLOO_SOCKET_IFNAME
export MASTER_ADDR=${SLURMC_HOSTS%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
((NNODES == 1)) || slurmc_each_node \
  "$(declare -f slurmc_check_interface slurmc_check_head slurmc_interface slurmc_die slurmc_log); slurmc_check_interface && slurmc_check_head" || exit 3

# Step train.
worker_train() {
  exec python train.py --lr 2e-5
}
task_train() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  SLURMC_WORKER="$(declare -f worker_train); worker_train" && export SLURMC_WORKER
  exec torchrun --nnodes="${NNODES}" --nproc-per-node="${SLURMC_PROCS}" --node-rank="${NODE_RANK}" \
    --master-addr="${MASTER_ADDR}" --master-port="${MASTER_PORT}" --no-python bash -uc "eval \"\$SLURMC_WORKER\""
}
step_train() {
  local -x SLURMC_PROCS=$GPUS_PER_NODE
  local -x WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  slurmc_launch train "$NNODES" 1 bash -c \
    "$(declare -f slurmc_task task_train slurmc_interface worker_train); slurmc_task task_train"
}

step_train
