slurmc: 1
slurm:
  nodes: 2
  gpus_per_node: 8
  cpus_per_node: 64
  time: 4h
network:
  interface: bond0
steps:
  - name: train
    launcher: {type: accelerate, config: configs/one-machine.yaml}
    command: python train.py
