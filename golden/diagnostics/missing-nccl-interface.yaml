slurmc: 1
slurm:
  nodes: 2
  gpus_per_node: 8
  cpus_per_node: 64
  time: 4h
steps:
  - name: train
    launcher: torchrun
    command: python train.py
