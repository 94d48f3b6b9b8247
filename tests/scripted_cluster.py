"""A pool and a stand-in for Ray, in which a test decides how each try of each job ends."""

from types import SimpleNamespace

from reelmill.errors import MachineError
from reelmill.executors.pools import WorkerSpec
from reelmill.operators import Device


class RayError(Exception):
    pass


class Unused(Exception):
    pass


class ScriptedCluster:
    """`script(node, job)` returns the result, or raises `RayError` for a worker that is killed."""

    home = None
    exceptions = SimpleNamespace(RayError=RayError, OutOfMemoryError=Unused, RayTaskError=Unused)

    def __init__(self, nodes, script, stillborn=""):
        self.ray = self
        self.nodes = list(nodes)
        self.retired = {}
        self.tries = []
        self._script = script
        self._stillborn = stillborn

    def specs(self):
        return [WorkerSpec(node, 0, Device(), 0) for node in self.nodes]

    def placement(self, seat):
        return {"node": seat.node}

    def ask(self, node, function):
        return function()

    def is_sound(self, node):
        return True

    def retire(self, node, reason):
        self.nodes.remove(node)
        self.retired[node] = reason
        if not self.nodes:
            raise MachineError(reason)

    def remote(self, **_):
        return lambda _: self

    def options(self, node):
        def heartbeat():
            if node in self._stillborn:
                raise RayError

        def run(job, _):
            self.tries.append((node, job))
            return self._script(node, job)

        def later(method):
            return SimpleNamespace(remote=lambda *arguments: lambda: method(*arguments))

        actor = SimpleNamespace(heartbeat=later(heartbeat), prepare=later(lambda _: None), run=later(run))
        return SimpleNamespace(remote=lambda *_: actor)

    def wait(self, calls, **_):
        return calls, []

    def get(self, call):
        return call()

    def kill(self, actor):
        actor.run = None
