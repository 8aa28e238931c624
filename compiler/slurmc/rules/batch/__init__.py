"""Batch sizes: a spec's `batch`, the program's flags and DeepSpeed's config must agree."""

from slurmc.rules.batch import declared, deepspeed, divisibility, grpo

RULES = (
    declared.global_batch_mismatch,
    declared.batch_not_passed,
    divisibility.global_batch_divisibility,
    divisibility.batch_ramp_up,
    deepspeed.batch_product,
    deepspeed.trainer_mismatch,
    deepspeed.megatron_mismatch,
    deepspeed.auto_unresolved,
    grpo.grpo_generations,
)
