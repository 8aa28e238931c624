"""The interface that nodes talk over, and the variables of NCCL and libfabric."""

from slurmc.rules.network import interface, variables

RULES = (
    interface.missing_nccl_interface,
    interface.nccl_ifname_syntax,
    interface.nccl_ifname_loopback,
    interface.nccl_ifname_site,
    interface.gloo_ifname_pattern,
    variables.unknown_variable,
    variables.obsolete_variable,
    variables.invalid_variable_value,
    variables.efa_abort,
    variables.fabric_setting,
)
