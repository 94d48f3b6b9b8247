"""Someone's running Ray cluster. Nodes may join and leave during a run."""

import io
import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from types import ModuleType
from typing import Any

from reelmill.errors import MachineError, UserError, count
from reelmill.executors.node_check import Capacity, NodeCheck
from reelmill.executors.pools import WorkerSpec, worker_specs
from reelmill.executors.private_ray import QUIET_SETTINGS, environment
from reelmill.executors.resources import Request, share_out
from reelmill.executors.signals import guarding_signals
from reelmill.utils.progress import say

CONNECT_SECONDS = 10
REFRESH_SECONDS = 5
FIRST_CHECK_SECONDS = 180
LATER_CHECK_SECONDS = 30
# How long a pre-empted node may take to be replaced, when it was the last.
EMPTY_SECONDS = 600

Node = dict[str, Any]


def check_one_place(inline: bool, address: str | None) -> None:
    if inline and address:
        raise UserError("--inline works in this process, and --address on a cluster. Give one of them.")


@contextmanager
def connected(address: str) -> Iterator[ModuleType]:
    """It starts nothing, and stops nothing but this run's workers."""
    if address != "auto":
        host, _, port = address.rpartition(":")
        if "/" in address or not host or not port.isdigit() or int(port) > 65535:
            raise UserError(f'--address should be the head\'s HOST:PORT, as in head:6379, or auto, not "{address}".')
        try:
            # Ray would try for twenty minutes.
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        except OSError as error:
            raise UserError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
    with environment(QUIET_SETTINGS), redirect_stdout(io.StringIO()):
        import ray

        try:
            try:
                with guarding_signals():
                    ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
            except Exception as error:  # Ray's errors in connecting share no base class.
                raise UserError(
                    f"The Ray cluster at {address} cannot be used: {str(error).strip().splitlines()[0]} "
                    "Run reelmill on one of its nodes, with the same Ray version and the cluster's token."
                ) from None
            yield ray
        finally:
            with guarding_signals():
                ray.shutdown()


def _call(function: Callable[[], Any]) -> Any:
    return function()


class Cluster:
    def __init__(self, ray: ModuleType, settings: Request, check: NodeCheck) -> None:
        self.ray = ray
        self._settings = settings
        self._check = check
        self.home: str | None = None
        self._specs: dict[str, list[WorkerSpec]] = {}
        self._nodes: dict[str, Node] = {}
        self._checks: dict[str, object] = {}
        self._begin_checks()
        if not self._checks:
            needs = count(settings.threads or 1, "CPU") + (" and a GPU" if settings.device == "cuda" else "")
            raise UserError(f"No node of the cluster has {needs}. Add one, or change run.threads and run.device.")
        self.ray.wait(list(self._checks.values()), num_returns=len(self._checks), timeout=FIRST_CHECK_SECONDS)
        problems = self._end_checks() + [f"{self._name(node)} does not answer." for node in self._checks]
        if problems:
            cure = "Every node needs reelmill, credentials for any bucket, and any other files at the same paths."
            raise UserError("\n".join([*problems[:10], cure]))
        self._refreshed = self._last_had_workers = time.monotonic()

    def __str__(self) -> str:
        on_gpus = sum(spec.device.is_gpu for spec in self._all_specs)
        return f"{count(len(self._all_specs), 'worker')} on {count(len(self._specs), 'node')}, {on_gpus} on GPUs"

    def specs(self) -> list[WorkerSpec]:
        if time.monotonic() - self._refreshed > REFRESH_SECONDS:
            self._refreshed = time.monotonic()
            for problem in self._end_checks():
                say(f"{problem} It gets no work.")
            self._begin_checks()
            self._last_had_workers = self._refreshed if self._specs else self._last_had_workers
            if self._refreshed - self._last_had_workers > EMPTY_SECONDS:
                raise MachineError("The cluster has no usable node left. Finished work is safe: run again.")
        return self._all_specs

    def placement(self, spec: WorkerSpec) -> dict[str, object]:
        return {"num_cpus": spec.device.threads, "num_gpus": spec.gpu_share, **self._on(spec.node)}

    def ask(self, node: str, function: Callable[[], Any]) -> Any:
        call = self._submit(node, function)
        try:
            return self.ray.get(call, timeout=LATER_CHECK_SECONDS)
        except self.ray.exceptions.RayError:
            return None

    def is_sound(self, node: str) -> bool:
        # Its files, or the bucket, may have changed since, and that is no fault of the node's.
        return isinstance(self.ask(node, self._check.again()), Capacity)

    def retire(self, node: str, reason: str) -> None:
        if self._specs.keys() == {node} and self.is_sound(node):
            raise MachineError(reason)
        if node in self._specs:
            self._drop(node, f"gets no more work. {reason}")

    def _begin_checks(self) -> None:
        for node in self.ray.nodes():
            node_id = node["NodeID"]
            if not node["Alive"] and node_id in self._specs:
                self._drop(node_id, "has left the cluster.")
            elif node["Alive"] and node_id not in self._nodes and self._suits(node["Resources"]):
                self._nodes[node_id] = node
                has_gpus = self._settings.device != "cpu" and node["Resources"].get("GPU", 0) >= 1
                self._checks[node_id] = self._submit(node_id, replace(self._check, counts_gpus=has_gpus))

    def _suits(self, resources: dict[str, float]) -> bool:
        has_device = self._settings.device != "cuda" or resources.get("GPU", 0) >= 1
        return has_device and resources.get("CPU", 0) >= (self._settings.threads or 1)

    def _drop(self, node: str, news: str) -> None:
        del self._specs[node]
        self._list_specs()
        say(f"{self._name(node)} {news}")

    def _end_checks(self) -> list[str]:
        problems = []
        for node_id in [node_id for node_id, check in self._checks.items() if self.ray.wait([check], timeout=0)[0]]:
            answer = self._answer(self._checks.pop(node_id))
            resources = self._nodes[node_id]["Resources"]
            if isinstance(answer, str):
                problems.append(f"{self._name(node_id)} {answer}.")
                continue
            cpus = min(int(resources["CPU"]), answer.cpus)
            gpus = 0 if self._settings.device == "cpu" else int(resources.get("GPU", 0))
            if answer.gpus is not None and answer.gpus.usable < gpus:
                gpus = answer.gpus.usable
                say(
                    f"{self._name(node_id)} has {count(gpus, 'GPU')} for torch, and more for Ray. {answer.gpus.problem}"
                )
            if self._settings.device == "cuda" and not gpus:
                problems.append(f"{self._name(node_id)} has no GPU that torch can use.")
                continue
            room = max(1, cpus // (self._settings.threads or 1))
            are_exclusive = bool(answer.gpus and answer.gpus.are_exclusive)
            allocation = share_out(self._settings, room, cpus, gpus, answer.memory_bytes, are_exclusive=are_exclusive)
            self._specs[node_id] = worker_specs(node_id, allocation)
        self._list_specs()
        return problems

    def _list_specs(self) -> None:
        """GPUs first, since a short run may not need every worker."""
        specs = (spec for specs in self._specs.values() for spec in specs)
        self._all_specs = sorted(specs, key=lambda spec: (not spec.device.is_gpu, spec.number))

    def _submit(self, node: str, function: Callable[[], Any]) -> Any:
        return self.ray.remote(_call).options(num_cpus=0, max_retries=0, **self._on(node)).remote(function)

    def _answer(self, check: Any) -> Capacity | str:
        try:
            return self.ray.get(check)
        except self.ray.exceptions.RayError as error:
            return f"cannot run reelmill ({str(error).strip().splitlines()[-1]})"

    def _on(self, node: str) -> dict[str, object]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}

    def _name(self, node: str) -> str:
        return f"The node {self._nodes[node]['NodeManagerHostname']} ({node[:8]})"
