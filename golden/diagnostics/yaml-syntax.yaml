slurmc: 1
slurm:
  output: %x-%j.out
