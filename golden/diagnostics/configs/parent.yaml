slurmc: 1
slurm:
  time: 90
  cpus_per_node: 4
params:
  API_KEY: {secret: true}
