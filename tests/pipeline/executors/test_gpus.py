import pytest
import torch

from reelmill import UserError
from reelmill.config.schema import RunSettings
from reelmill.errors import MachineError
from reelmill.executors import gpus, resources
from reelmill.operators import Device
from reelmill_extractors.flow import directions
from tests.project import FLOW, MOTION_STAGES

ON_THE_CPU = MOTION_STAGES | {"flow": FLOW | {"backend": "opencv"}}


def test_a_gpu_whose_driver_is_too_old_is_named_and_not_used(monkeypatch, capsys):
    monkeypatch.setattr(gpus, "visible_gpus", gpus.visible_gpus.__wrapped__)
    monkeypatch.setattr(gpus, "_has_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpus.usable_gpus("auto") == 0
    assert "The GPU cannot be used" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"finds no GPU.*does not run this torch"):
        gpus.usable_gpus("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine on which CUDA fails")
def test_a_broken_gpu_stops_the_run_and_blames_no_video(project, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(resources, "usable_gpus", lambda _: 1)
    monkeypatch.setattr(directions, "direction_histogram", fail)
    project.add("a.mp4")
    with pytest.raises(MachineError, match="The GPU does not work"):
        project.configure(ON_THE_CPU, run={"device": "cuda"}).run()
    assert project.plan().retrying == {}


def test_only_work_that_would_use_a_gpu_asks_for_one(project):
    project.add("a.mp4")
    assert project.configure(ON_THE_CPU, run={}).plan().run_settings.device == "cpu"
    assert project.configure(run={}).plan().run_settings.device == "auto"
    project.run("flow")
    assert project.plan().run_settings.device == "cpu"


def test_a_gpu_in_exclusive_mode_gets_one_worker_and_a_busy_one_is_explained(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")

    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Exclusive_Process\n")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert gpus.visible_gpus.__wrapped__() == gpus.Gpus(2, are_exclusive=True)
    assert resources.share_out(RunSettings(), 100, 16, 2, 10**12, are_exclusive=True).workers == 2
    monkeypatch.setattr(torch, "ones", refuse)
    with pytest.raises(MachineError, match="exclusive mode"), gpus.blaming_a_broken_gpu(Device("cuda")):
        refuse()
