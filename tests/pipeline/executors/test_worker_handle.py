from types import SimpleNamespace

from reelmill.errors import MachineError
from reelmill.executors.worker_handle import WorkerHandle


class RayError(Exception):
    pass


ERRORS = {name: type(name, (RayError,), {}) for name in ("OutOfMemoryError", "RayTaskError", "RayActorError")}


def test_a_workers_error_without_a_traceback_is_reported():
    def get(_):
        error = ERRORS["RayTaskError"]()
        error.cause = ValueError("no such layer")
        raise error

    ray = SimpleNamespace(get=get, exceptions=SimpleNamespace(RayError=RayError, **ERRORS))
    result = WorkerHandle(ray, None, None, None, None).collect()
    assert isinstance(result, MachineError)
    assert "no such layer" in str(result)
