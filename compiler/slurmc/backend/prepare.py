"""What a script does between its params and its first step."""

from __future__ import annotations

from slurmc.backend.shell import Shell, test
from slurmc.ir.job import Activate, Caches, Job, Modules, SetEnv
from slurmc.ir.variables import CACHE_VARIABLES
from slurmc.shell.quote import quote
from slurmc.shell.text import Literal, Text


def workdir(path: Text, shell: Shell) -> None:
    shell.code.section()
    shell.need_paths(path)
    message = quote(Text((Literal("cannot enter the workdir ", path.span), *path.parts), path.span))
    shell.code.add(f"CDPATH='' cd -- {quote(path)} || slurmc_die 3 {message}", origin=path.span)


def setup(job: Job, shell: Shell) -> None:
    code = shell.code
    code.section("Setup.")
    with shell.users_turn("setup"):
        if any(isinstance(item, Activate) and item.kind == "source" for item in job.setup):
            code.add("set -- # or a sourced file would take the job's arguments for its own")
        for item in job.setup:
            if isinstance(item, Modules):
                _modules(item, shell)
            elif isinstance(item, Activate):
                _activate(item, shell)
            elif isinstance(item, SetEnv):
                shell.env(item.entries)
            else:
                shell.exported_bash(item)


def _modules(modules: Modules, shell: Shell) -> None:
    if modules.purge:
        shell.code.add("module purge")
    for verb, words in (("use", modules.use), ("load", modules.load)):
        quoted = shell.words(words)
        if quoted and not any(isinstance(word, Text) for word in words):
            # The words may come to none, which `module` refuses.
            shell.code.add(f"SLURMC_MODULES=({' '.join(quoted)})", origin=modules.span)
            shell.code.add(
                f'((${{#SLURMC_MODULES[@]}} == 0)) || module {verb} "${{SLURMC_MODULES[@]}}"'
            )
        elif quoted:
            shell.code.command([f"module {verb}", *quoted], modules.span)


def _activate(item: Activate, shell: Shell) -> None:
    kind, target = item
    shell.need_paths(target)
    if kind == "conda":
        shell.code.add(
            "SLURMC_HOOK=$(conda shell.bash hook)", 'eval "$SLURMC_HOOK"', "unset SLURMC_HOOK"
        )
        shell.code.add(f"conda activate {quote(target)}", origin=target.span)
        return
    if kind == "venv":
        target = within(target, "/bin/activate")
    elif target.literal and "/" not in target.literal:  # bash would look on the PATH first
        target = Text.of(f"./{target.literal}", target.span)
    shell.code.add(f"source {quote(target)}", origin=target.span)


def within(folder: Text, rest: str) -> Text:
    return Text((*folder.parts, Literal(rest, folder.span)), folder.span)


def network(job: Job, shell: Shell, rendezvous: bool) -> None:
    code, (interface, _, address_from_interface, port) = shell.code, job.network
    if not (interface or rendezvous):
        return
    code.section(
        "Rank 0 runs on the first node, and the others meet it there." if rendezvous else ""
    )
    if interface:
        shell.need(interface)
        code.add(f"export NCCL_SOCKET_IFNAME={quote(interface)}", origin=interface.span)
        if interface.literal is None:
            code.add("[[ $NCCL_SOCKET_IFNAME != auto ]] || unset NCCL_SOCKET_IFNAME")
        else:
            shell.defined.add("NCCL_SOCKET_IFNAME")
        if job.launches:
            code.add("unset GLOO_SOCKET_IFNAME")
    if not rendezvous:
        return
    if address_from_interface:
        code.add(
            f"MASTER_ADDR=$(slurmc_srun 1 1 bash -c {code.shipped('slurmc_address')}) || exit 3"
        )
    address = "MASTER_ADDR" + ("" if address_from_interface else "=${SLURMC_HOSTS%%$'\\n'*}")
    number = shell.number(port, least=1024) if port else "$((20000 + SLURM_JOB_ID % 10000))"
    if port and job.sweep:
        number = f"$(({port.value} + SLURM_ARRAY_TASK_ID))"
    code.add(f"export {address} MASTER_PORT={number}")


def caches(settings: Caches, shell: Shell) -> None:
    code, (tools, root, reset_when) = shell.code, settings
    code.section("Caches.")
    shell.need_paths(root, whole=True)
    code.add(
        f"SLURMC_CACHE=$(realpath -m -- {quote(root)}) && export SLURMC_CACHE", origin=root.span
    )
    names = tools[0] if len(tools) == 1 else f"{{{','.join(tools)}}}"
    if reset_when:
        with code.function("slurmc_reset_caches"):
            code.add('[[ $SLURMC_CACHE != / ]] || slurmc_die 2 "caches.dir is /: give it a folder"')
            code.add(f'rm -rf -- "${{SLURMC_CACHE:?}}"/{names}')
        with code.block(f"if {test([reset_when])}; then", "fi", reset_when.span):
            code.add(f"slurmc_each_node {code.shipped('slurmc_reset_caches')} || exit 3")
    with code.function("slurmc_make_caches"):
        code.add(
            f'mkdir -p "$SLURMC_CACHE"/{names} || slurmc_die 3 "cannot write in $SLURMC_CACHE: change caches.dir"'
        )
    code.add(f"slurmc_each_node {code.shipped('slurmc_make_caches')} || exit 3")
    for tool in tools:
        variables = CACHE_VARIABLES[tool]
        code.command(
            ["export", *(f"{name}=$SLURMC_CACHE/{tool}{rest}" for name, rest in variables.items())]
        )
        shell.defined.update(variables)


def record_env(job: Job, shell: Shell) -> None:
    secrets = [param.name for param in job.params if param.secret]
    shell.code.command(['slurmc_record_env "$RUN_DIR/environment.txt"', *secrets])


def checks_network(job: Job) -> bool:
    several = job.node_counts != [1] or not job.allowed_nodes
    distributed = any(launch.launcher.type != "none" for launch in job.launches)
    return job.preflight.enabled and several and distributed


def preflight(job: Job, shell: Shell) -> None:
    code, paths = shell.code, job.preflight.paths
    network = []
    if checks_network(job):
        names_interface = job.network.interface or any(
            e.name == "NCCL_SOCKET_IFNAME" for e in job.env
        )
        network = ["slurmc_check_interface"] * bool(names_interface) + ["slurmc_check_head"]
    if not (job.dirs or paths):
        if network:
            shipped = code.shipped(" && ".join(network))
            code.command(["((NNODES == 1)) || slurmc_each_node", f"{shipped} || exit 3"])
        return
    code.section("Before the first step, on every node.")
    shell.need_paths(*job.dirs, *paths)
    with code.function("slurmc_check_node"):
        if job.dirs:
            code.command(["mkdir -p --", *map(quote, job.dirs), "||"], job.dirs[0].span)
            code.add('  slurmc_die 3 "cannot make that folder: change dirs"')
        for path in paths:
            message = quote(within(path, " does not exist: make it, or change preflight.paths"))
            code.add(f"[[ -e {quote(path)} ]] || slurmc_die 3 {message}", origin=path.span)
        code.add(*(f"((NNODES == 1)) || {check}" for check in network))
    code.add(f"slurmc_each_node {code.shipped('slurmc_check_node')} || exit 3")
