slurmc: 1
slurm:
  nodes: 2
  gpu_per_node: 8
  cpus_per_node: 64
  time: 48:00
  ntasks_per_node: 8
env:
  STAMP: $(date +%s)
  RANK: 0
steps:
  - name: train
    launcher: torchrun
    batch: {global: 100, micro: 4, accum: 2}
    command: python train.py --batch ${MICRO_BATCH} --accum ${GRAD_ACCUM}
  - name: report
    launcher: none
    command: python report.py | tee report.txt
