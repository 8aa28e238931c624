"""What the job asks Slurm for, against what Slurm and the site allow."""

from slurmc.rules.slurm import cpus, logs, options, site

RULES = (
    options.mem_conflict,
    options.conflicting_options,
    logs.log_dir_missing,
    logs.requeue_truncates_log,
    cpus.cpus_not_requested,
    cpus.too_few_cpus,
    site.site_limit,
    site.site_required_option,
    site.exceeds_node,
    site.local_disk_constraint,
)
