"""Getting the fits done that the store still lacks, side by side where that pays."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from typing import Any

from reelmill.config import Config
from reelmill.config.stages import installed_ops
from reelmill.errors import MachineError, count
from reelmill.executors.cluster import Cluster, connected
from reelmill.executors.node_check import NodeCheck
from reelmill.executors.pools import Pool, ThisMachine
from reelmill.executors.private_ray import private_ray
from reelmill.executors.queues import Backlog
from reelmill.executors.resources import allocate, usable_cpus, usable_memory_bytes
from reelmill.executors.supervisor import Supervisor
from reelmill.executors.worker_handle import Lost
from reelmill.operators import Device
from reelmill.storage.remote import is_remote
from reelmill.store.layout import Store
from reelmill.store.leases import leased
from reelmill.train.task import Fit
from reelmill.utils.caller_state import as_a_guest
from reelmill.utils.files import names_in
from reelmill.utils.progress import progress_bar, say

# The rest is for the networks, and for everything else on the machine.
DATA_MEMORY_SHARE = 0.4
# A linear fit on a large store reports no progress for a long time, and no file can hang a fit.
STALL_SECONDS = 86_400


def _make_worker(config: Config, workers_a_node: int | None, device: Device) -> Any:
    from reelmill.train.worker import TrainingWorker

    # The number of threads changes rounding, so it must not depend on the machine, or on how much is left to do.
    device = Device(device.name, config.run.threads or 1)
    workers = workers_a_node or config.run.workers or max(1, usable_cpus() // device.threads)
    return TrainingWorker(config, device, int(DATA_MEMORY_SHARE * usable_memory_bytes() / workers))


def complete(config: Config, fits: Iterable[Fit], inline: bool, address: str | None = None) -> None:
    store = Store(config.store)
    missing = _missing(store, list(fits))
    if not missing:
        return
    independent = [fit for fit in missing if not fit.parents]
    dependent = [fit for fit in missing if fit.parents]
    waves = [independent, dependent]
    with ExitStack() as stack:
        own_store = stack.enter_context(leased(store))
        pool: Pool | None = None
        if address:
            check = NodeCheck(own_store.temp_folder, {}, installed_ops(config.stages.values()), version("reelmill"))
            settings = config.run.model_copy(update={"threads": config.run.threads or 1})
            pool = Cluster(stack.enter_context(connected(address)), settings, check)
            make_worker = partial(_make_worker, config, None)
            say(f"Fitting {count(len(missing), 'model')} on the cluster: {pool}.")
        else:
            allocation = allocate(config.run, 1 if inline else sum(fit.is_slow for fit in missing))
            make_worker = partial(_make_worker, config, allocation.workers)
            workers = count(allocation.workers, "worker")
            say(f"Fitting {count(len(missing), 'model')} with {workers} on {allocation.device.name}.")
            if allocation.workers > 1:
                pool = ThisMachine(stack.enter_context(private_ray(allocation.workers, allocation.gpus)), allocation)
        say(f"Their learning curves grow in {store.curves}")
        advance = stack.enter_context(progress_bar([0] * len(missing), "models"))
        if pool:
            reports = None if is_remote(store.root) else own_store.temp_folder
            supervisor = Supervisor(pool, make_worker, STALL_SECONDS, temp_folder=reports)
            outcomes = (outcome for wave in waves for _, outcome in supervisor.run(Backlog(wave)))
        else:
            worker = make_worker(allocation.device)
            stack.enter_context(as_a_guest(trains=True))
            outcomes = (worker.run(fit) for wave in waves for fit in wave)
        for outcome in outcomes:
            if isinstance(outcome, Lost):
                raise MachineError(
                    f"A model could not be fitted: {outcome.reason}. Finished ones are kept; train again."
                )
            advance(0)


def _missing(store: Store, fits: list[Fit]) -> list[Fit]:
    """With the fits that they start from."""
    present = set(names_in(store.fits)) if fits else set()
    missing = {fit.digest: fit for fit in fits if store.fit(fit.digest).name not in present}
    for parent in [parent for fit in missing.values() for parent in fit.parents]:
        if store.fit(parent.digest).name not in present:
            missing[parent.digest] = parent
    return list(missing.values())
