slurmc: 1
slurm:
  nodes: 2
  gpus_per_node: 8
  cpus_per_node: 64
  time: 48:00
network:
  interface: bond0
steps:
  - name: train
    launcher: torchrun
    command: python train.py
