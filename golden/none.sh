#!/bin/bash
# One process on one GPU, swept over two learning rates.
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=none
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=00:10:00
#SBATCH --array=0-1
#SBATCH --output=%x-%A_%a.out
#SBATCH --open-mode=append
set -euo pipefail

slurmc_log() { echo "slurmc: $SLURMD_NODENAME: $1" >&2 || true; }
slurmc_die() { slurmc_log "$2"; exit "$1"; }

# slurmc_srun NODES TASKS_PER_NODE ARG...: srun on the first NODES nodes, sharing out their CPUs.
slurmc_srun() {
  srun --nodes="$1" --ntasks=$(($1 * $2)) --ntasks-per-node="$2" --cpus-per-task=$((SLURMC_CPUS / $2)) \
    --nodelist="$(head -n "$1" <<<"$SLURMC_HOSTS" | paste -sd,)" --export=ALL "${@:3}"
}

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

# The allocation, as it was really given.
export NNODES=${SLURM_JOB_NUM_NODES:?submit this script with sbatch}
[[ $NNODES =~ ^(1)$ ]] || slurmc_die 2 "the job has $NNODES node(s), and the spec allows 1"
export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}
[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && ${SLURM_GPUS_ON_NODE:-0} -ge $GPUS_PER_NODE ]] ||
  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got ${SLURM_GPUS_ON_NODE:-0}"
SLURMC_CPUS=$SLURM_CPUS_PER_TASK
SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS
# srun would obey these, and they may come from a job that submitted this one.
unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_{GPUS,TRES}_PER_TASK SLURM_{CPUS,NTASKS}_PER_GPU \
  SLURM_GPUS "${!SLURM_CPU_BIND@}" SLURM_DISTRIBUTION SLURM_GPU_BIND SLURM_TRES_BIND

# This task's values in the sweep.
SLURMC_VALUES=( 0.1 0.2 )
export LR="${SLURMC_VALUES[SLURM_ARRAY_TASK_ID % 2]}"

# A shared folder for this job's files. It is removed at the end if it is empty.
export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID
slurmc_finish() { rm -f "$SLURMC_SCRATCH".*; rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true; }
trap slurmc_finish EXIT

# Rank 0 runs on the first node, and the others meet it there.
export MASTER_ADDR=${SLURMC_HOSTS%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Step train.
task_train() {
  export RANK=0 LOCAL_RANK=0
  exec python train.py --lr "${LR}" --steps 40
}
step_train() {
  local -x NNODES=1 SLURMC_PROCS=1 WORLD_SIZE=1
  slurmc_launch train "$NNODES" "$SLURMC_PROCS" bash -c "$(declare -f slurmc_task task_train); slurmc_task task_train"
}

step_train
