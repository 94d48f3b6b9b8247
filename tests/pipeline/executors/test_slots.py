from types import SimpleNamespace

from reelmill.errors import MachineError
from reelmill.executors.slots import Slot


class RayError(Exception):
    pass


ERRORS = {name: type(name, (RayError,), {}) for name in ("OutOfMemoryError", "RayTaskError", "RayActorError")}


def test_a_workers_error_without_a_traceback_is_reported():
    def get(_):
        error = ERRORS["RayTaskError"]()
        error.cause = ValueError("no such layer")
        raise error

    ray = SimpleNamespace(get=get, exceptions=SimpleNamespace(RayError=RayError, **ERRORS))
    outcome = Slot(ray, None, None, None, None).collect()
    assert isinstance(outcome, MachineError)
    assert "no such layer" in str(outcome)
