"""Working inside someone else's program, such as a notebook, and leaving it as it was."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from reelmill.utils.interrupts import repeating_lost_interrupts


@contextmanager
def as_a_guest(trains: bool = False) -> Iterator[None]:
    """A program that has not imported a library has set nothing in it, and importing torch takes seconds."""
    with ExitStack() as stack:
        stack.enter_context(repeating_lost_interrupts())
        if cv2 := sys.modules.get("cv2"):
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        if "torch" in sys.modules:
            _keep_torch(stack, trains)
        yield


def _keep_torch(stack: ExitStack, trains: bool) -> None:
    torch = import_module("torch")
    stack.callback(torch.set_num_threads, torch.get_num_threads())
    stack.callback(setattr, torch.backends.cudnn, "deterministic", torch.backends.cudnn.deterministic)
    stack.callback(torch.set_default_dtype, torch.get_default_dtype())
    torch.set_default_dtype(torch.float32)
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    stack.enter_context(torch.random.fork_rng(gpus))
    stack.enter_context(torch.autocast("cpu", enabled=False))
    if trains:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
