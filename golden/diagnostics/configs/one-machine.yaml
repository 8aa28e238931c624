distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
