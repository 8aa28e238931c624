slurmc: 1
slurm:
  nodes: 2
  gpus_per_node: 8
  cpus_per_node: 64
  time: 4h
allowed_nodes: [1, 2, 3, 4]
network:
  interface: bond0
steps:
  - name: train
    launcher: torchrun
    batch: {global: 256, micro: 4}
    command: python train.py --batch ${MICRO_BATCH} --accum ${GRAD_ACCUM}
  - name: flag
    launcher: torchrun
    nodes: 1
    batch: {global: 256, micro: 4, accum: 8}
    command: |
      python train.py --per_device_train_batch_size 8
      --gradient_accumulation_steps ${GRAD_ACCUM}
  - name: json
    launcher: deepspeed
    nodes: 1
    batch: {global: 32, micro: 4}
    command: python train.py --deepspeed_config configs/zero2.json
