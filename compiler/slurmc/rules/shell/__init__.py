"""Faults in the bash of a hand-written script."""

from slurmc.rules.shell import environment, files, signals, slips, status, steps, waits

RULES = (
    status.exit_status_masked,
    status.staging_failure_masked,
    signals.signal_target,
    signals.trap_foreground,
    signals.wait_interrupted,
    signals.trap_installed_late,
    slips.broken_continuation,
    slips.variable_never_expanded,
    slips.variable_not_exported,
    slips.errexit_arithmetic,
    slips.false_is_non_empty,
    slips.nodelist_parsing,
    files.script_dir_under_sbatch,
    files.shared_scratch_file,
    files.results_lost_on_failure,
    environment.conda_nounset,
    environment.conda_without_hook,
    environment.container_gpu_flag,
    environment.scontrol_in_container,
    steps.cpus_not_inherited,
    steps.srun_task_count,
    steps.step_exceeds_job,
    steps.export_drops_env,
    steps.failure_not_propagated,
    waits.wait_on_server,
    waits.serial_launch,
    waits.install_race,
)
