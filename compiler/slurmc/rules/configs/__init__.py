"""Config files: those of accelerate and DeepSpeed, against the job and against their readers."""

from slurmc.rules.configs import accelerate, deepspeed, fan_out, files, machines, precision

RULES = (
    files.missing_config,
    files.malformed_config,
    machines.accelerate_node_mismatch,
    machines.torchrun_node_mismatch,
    accelerate.single_process,
    accelerate.invalid_config,
    accelerate.duplicate_keys,
    fan_out.ssh_launcher_under_srun,
    fan_out.deepspeed_hostfile,
    deepspeed.unknown_key,
    deepspeed.invalid_config,
    precision.fp16_with_bf16,
)
