"""Layout: how workers fall on GPUs, and how the model is split over the workers."""

from slurmc.rules.layout import gpus, lightning, model, parallel

RULES = (
    gpus.nproc_exceeds_gpus,
    gpus.idle_gpus,
    gpus.gpu_isolation,
    lightning.lightning_topology,
    parallel.parallel_world_size,
    parallel.vllm_tensor_size,
    parallel.zero_with_pipeline,
    parallel.cuda_max_connections,
    model.layers_per_stage,
    model.heads_per_tp,
    model.model_size_mismatch,
)
