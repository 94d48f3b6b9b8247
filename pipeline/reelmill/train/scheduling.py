"""Getting the fits done that the store still lacks, side by side where that pays."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from reelmill.config import Config
from reelmill.errors import MachineError, count
from reelmill.executors.pools import ThisMachine
from reelmill.executors.private_ray import private_ray
from reelmill.executors.queues import Backlog
from reelmill.executors.resources import allocate, usable_memory_bytes
from reelmill.executors.supervisor import Supervisor
from reelmill.executors.worker_handle import Lost
from reelmill.operators import Device
from reelmill.store.layout import Store
from reelmill.store.leases import leased
from reelmill.train.task import Fit
from reelmill.utils.caller_state import as_a_guest
from reelmill.utils.progress import progress_bar, say

# The rest is for the networks, and for everything else on the machine.
DATA_MEMORY_SHARE = 0.4
# A linear fit on a large store reports no progress for a long time, and no file can hang a fit.
STALL_SECONDS = 86_400


def _make_worker(config: Config, memory_bytes: int, device: Device) -> Any:
    from reelmill.train.worker import TrainingWorker

    return TrainingWorker(config, device, memory_bytes)


def complete(config: Config, fits: Iterable[Fit], inline: bool) -> None:
    store = Store(config.store)
    missing = {fit.digest: fit for fit in fits if not store.fit(fit.digest).exists()}
    for fit in list(missing.values()):
        missing |= {parent.digest: parent for parent in fit.parents if not store.fit(parent.digest).exists()}
    if not missing:
        return
    slow_fits = sum(fit.is_slow for fit in missing.values())
    allocation = allocate(config.run, 1 if inline else slow_fits)
    # The number of threads changes rounding, so it must not depend on how much is left to do.
    device = Device(allocation.device.name, config.run.threads or 1)
    make_worker = partial(_make_worker, config, int(DATA_MEMORY_SHARE * usable_memory_bytes() / allocation.workers))
    say(f"Fitting {count(len(missing), 'model')} with {count(allocation.workers, 'worker')} on {device.name}.")
    say(f"Their learning curves grow in {store.curves}")
    independent = [fit for fit in missing.values() if not fit.parents]
    dependent = [fit for fit in missing.values() if fit.parents]
    waves = [independent, dependent]
    with ExitStack() as stack:
        stack.enter_context(leased(store))
        advance = stack.enter_context(progress_bar([0] * len(missing), "models"))
        if allocation.workers == 1:
            worker = make_worker(device)
            stack.enter_context(as_a_guest(trains=True))
            outcomes = (worker.run(fit) for wave in waves for fit in wave)
        else:
            ray = stack.enter_context(private_ray(allocation.workers, allocation.gpus))
            supervisor = Supervisor(ThisMachine(ray, replace(allocation, device=device)), make_worker, STALL_SECONDS)
            outcomes = (outcome for wave in waves for _, outcome in supervisor.run(Backlog(wave)))
        for outcome in outcomes:
            if isinstance(outcome, Lost):
                raise MachineError(
                    f"A model could not be fitted: {outcome.reason}. Finished ones are kept; train again."
                )
            advance(0)
