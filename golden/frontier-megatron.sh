#!/bin/bash
# A profiling run of a 22B GPT with Megatron-DeepSpeed, in eight pipeline stages.
# Compiled by slurmc. Change the spec and compile it again, rather than editing this.
#SBATCH --job-name=frontier-megatron
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=56
#SBATCH --time=04:00:00
#SBATCH --account=abc123
#SBATCH --partition=extended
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

# The sizes of step train, on this many nodes.
size_train() {
  export SLURMC_PROCS=$GPUS_PER_NODE
  export WORLD_SIZE=$((NNODES * SLURMC_PROCS))
  ((SLURMC_PROCS <= SLURMC_CPUS)) || slurmc_die 2 "step train has $SLURMC_PROCS tasks on each node and $SLURMC_CPUS CPUs: raise cpus_per_node"
  export TENSOR_PARALLEL=1 PIPELINE_PARALLEL=8 CONTEXT_PARALLEL=1 EXPERT_PARALLEL=1
  ((WORLD_SIZE % (TENSOR_PARALLEL * PIPELINE_PARALLEL) == 0)) ||
    slurmc_die 2 "step train has $WORLD_SIZE workers, which is not a multiple of tensor $TENSOR_PARALLEL x pipeline $PIPELINE_PARALLEL"
  export DATA_PARALLEL=$((WORLD_SIZE / TENSOR_PARALLEL / PIPELINE_PARALLEL))
  slurmc_batch target=160 micro=1
}
(size_train)

# A shared folder for this job's files. It is removed at the end if it is empty.
export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID
mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"
export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID
slurmc_finish() { rm -f "$SLURMC_SCRATCH".*; rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true; }
trap slurmc_finish EXIT

# Setup.
trap 'slurmc_failed $? setup "$BASH_COMMAND"' ERR
set +u -a
set -- # or a sourced file would take the job's arguments for its own
[[ -n ${PROJECT:-} ]] || slurmc_unset PROJECT
source "${PROJECT}/miniconda/etc/profile.d/conda.sh"
SLURMC_HOOK=$(conda shell.bash hook)
eval "$SLURMC_HOOK"
unset SLURMC_HOOK
conda activate "${PROJECT}/envs/flash-attention"
module load rocm/5.7.0
unset IFS && set +afvxC -euo pipefail
trap - ERR
trap slurmc_finish EXIT # in case a sourced file set its own

# Rank 0 runs on the first node, and the others meet it there.
export NCCL_SOCKET_IFNAME=hsn0,hsn1,hsn2,hsn3
unset GLOO_SOCKET_IFNAME
export MASTER_ADDR=${SLURMC_HOSTS%%$'\n'*} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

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
export ROCM_HOME=/opt/rocm-5.7.0
export HF_HOME="${PWD}/hf-data"
export HF_DATASETS_OFFLINE=1
export TRANSFORMERS_OFFLINE=1
export TORCH_EXTENSIONS_DIR="${PWD}/extensions"
export CUDA_DEVICE_MAX_CONNECTIONS=1
export OMP_NUM_THREADS=2

# Before the first step, on every node.
slurmc_check_node() {
  mkdir -p -- logs/profiles ||
    slurmc_die 3 "cannot make that folder: change dirs"
  ((NNODES == 1)) || slurmc_check_interface
  ((NNODES == 1)) || slurmc_check_head
}
slurmc_each_node "$(declare -f slurmc_check_node slurmc_die slurmc_check_interface slurmc_check_head slurmc_log slurmc_interface); slurmc_check_node" || exit 3

# Step train.
task_train() {
  export GLOO_SOCKET_IFNAME=${GLOO_SOCKET_IFNAME:-$(slurmc_interface)}
  export RANK=$((NODE_RANK * SLURMC_PROCS + SLURM_LOCALID)) LOCAL_RANK=$SLURM_LOCALID
  export LOCAL_WORLD_SIZE=$SLURMC_PROCS
  export LD_PRELOAD="/usr/lib64/libcrypto.so /usr/lib64/libssh.so.4 /usr/lib64/libssl.so.1.1"
  exec ./profile-rank.sh python pretrain_gpt_deepspeed.py --tensor-model-parallel-size "${TENSOR_PARALLEL}" \
    --pipeline-model-parallel-size "${PIPELINE_PARALLEL}" --micro-batch-size "${MICRO_BATCH}" \
    --global-batch-size "${GLOBAL_BATCH}" --num-layers 48 --hidden-size 6144 --num-attention-heads 48 \
    --seq-length 2048 --max-position-embeddings 2048 --init-method-std 0.006 --train-iters 1000 --lr 6.0e-5 \
    --min-lr 6.0e-6 --lr-decay-style cosine --lr-decay-iters 1000 --adam-beta1 0.9 --adam-beta2 0.95 \
    --weight-decay 0.1 --clip-grad 1.0 --fp16 --data-path "${PROJECT}/data/articles_text_document" --split 98,2,0 \
    --num-workers 0 --vocab-file gpt2-vocab.json --merge-file gpt2-merges.txt --log-interval 1 --eval-interval 3 \
    --eval-iters 3 --tensorboard-dir logs/profiles --save "${RUN_DIR}/checkpoints" --save-interval 500 \
    --master-addr="${MASTER_ADDR}" --deepspeed --deepspeed_config "${RUN_DIR}/deepspeed.json" --zero-stage 1 \
    --deepspeed-activation-checkpointing --checkpoint-activations --use-flash-attn-v2
}
step_train() {
  local SLURMC_PROCS WORLD_SIZE TENSOR_PARALLEL PIPELINE_PARALLEL CONTEXT_PARALLEL EXPERT_PARALLEL DATA_PARALLEL \
    GLOBAL_BATCH MICRO_BATCH GRAD_ACCUM
  size_train
  printf '%s\n' \
    "{" \
    "  \"train_batch_size\": ${GLOBAL_BATCH}," \
    "  \"train_micro_batch_size_per_gpu\": ${MICRO_BATCH}," \
    '  "gradient_clipping": 1.0,' \
    '  "fp16": {"enabled": true},' \
    '  "zero_optimization": {"stage": 1}' \
    "}" \
    >"$RUN_DIR"/deepspeed.json
  slurmc_launch train "$NNODES" "$SLURMC_PROCS" ${SLURM_GPUS_ON_NODE:+--gpus-per-node="$SLURM_GPUS_ON_NODE"} \
    --unbuffered --gpu-bind=closest bash -c \
    "$(declare -f slurmc_task task_train slurmc_interface); slurmc_task task_train"
}

step_train
