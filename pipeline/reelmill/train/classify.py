"""Running a classification experiment, and saving what it made."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from reelmill.config import Config
from reelmill.executors.resources import usable_cpus, usable_gpus
from reelmill.files import atomically, json_digest, write_json
from reelmill.provenance import circumstances
from reelmill.reader import Features, StageStreams
from reelmill.store.layout import FORMAT_VERSION, Store
from reelmill.train.cohort import Cohort, assemble
from reelmill.train.fusion import EARLY, LATE
from reelmill.train.linear import fit_linear


@dataclass(frozen=True)
class Score:
    """Percentages, as means over the seeds."""

    accuracy: float
    accuracy_spread: float
    mean_class_accuracy: float
    validation_accuracy: float

    @classmethod
    def of(cls, probabilities: np.ndarray, cohort: Cohort) -> "Score":
        """`probabilities` are (seeds, samples, classes)."""
        is_right = 100.0 * (probabilities.argmax(axis=2) == cohort.targets)
        test = cohort.indices("test")
        by_class = [is_right[:, test[cohort.targets[test] == target]].mean() for target in set(cohort.targets[test])]
        is_validated = np.isfinite(probabilities[..., 0]) & (cohort.roles != "test")
        accuracies = is_right[:, test].mean(axis=1)
        figures = accuracies.mean(), accuracies.std(), np.mean(by_class), is_right[is_validated].mean()
        return cls(*(round(float(figure), 2) for figure in figures))


def run_experiment(config: Config, features: Features, name: str) -> dict[str, Any]:
    started = time.perf_counter()
    experiment = config.experiments[name]
    streams = [features[stream] for stream in experiment.inputs]
    cohort = assemble(config, experiment, streams)
    device = "cuda" if usable_gpus(config.run.device) else "cpu"
    torch.set_num_threads(usable_cpus())
    targets, test = torch.as_tensor(cohort.targets, device=device), cohort.indices("test")

    inputs = {stream.name: _time_means(stream, cohort) for stream in streams}
    fused = f"({experiment.fusion})"
    if experiment.fusion in EARLY:
        inputs[fused] = resolve_name(EARLY[experiment.fusion])(list(inputs.values()))
    tensors, probabilities = dict[str, torch.Tensor](), {}
    for label, values in inputs.items():
        data, runs = torch.as_tensor(values, device=device), []
        for seed in range(experiment.seeds):
            model, scores = fit_linear(data, targets, len(cohort.classes), cohort.folds(seed))
            scores[test] = model(data[test]).softmax(dim=1).detach().cpu().numpy()
            runs.append(scores)
            tensors |= {f"seed{seed}.{label}.{key}": value.cpu() for key, value in model.state_dict().items()}
        probabilities[label] = np.stack(runs)
    if experiment.fusion in LATE:
        by_seed = np.stack(list(probabilities.values()), axis=1)
        probabilities[fused] = np.stack([resolve_name(LATE[experiment.fusion])(each) for each in by_seed])

    final = probabilities[fused if experiment.fusion else streams[0].name]
    description = {
        "experiment": experiment.model_dump(),
        "seeds": list(range(experiment.seeds)),
        "classes": cohort.classes,
        "inputs": {stream.name: {"key": stream.key, "recipe": stream[cohort.ids[0]].recipe} for stream in streams},
    }
    contents = [[stream.samples[sample_id].content for sample_id in cohort.ids] for stream in streams]
    data_digest = [cohort.ids, contents, cohort.targets.tolist(), cohort.groups.tolist(), cohort.roles.tolist()]
    store = Store(config.store)
    folder = store.models / f"{name}-{json_digest([description, data_digest])[:10]}"
    result = {
        **asdict(Score.of(final, cohort)),
        "streams": {stream.name: asdict(Score.of(probabilities[stream.name], cohort)) for stream in streams},
        "samples": {role: len(cohort.indices(role)) for role in ("train", "validation", "test")},
        "missing": cohort.missing,
        "notes": cohort.notes,
        "seconds": round(time.perf_counter() - started, 1),
    }
    with store.writing():
        _save(folder, tensors, final, cohort)
        record = {"format_version": FORMAT_VERSION, **description, "result": result, **circumstances(device)}
        write_json(folder / "experiment.json", record)
    return {**result, "folder": str(folder)}


def _time_means(stream: StageStreams, cohort: Cohort) -> np.ndarray:
    return np.stack([stream[sample_id].data.mean(axis=0).ravel() for sample_id in cohort.ids])


def _save(folder: Path, tensors: dict[str, torch.Tensor], probabilities: np.ndarray, cohort: Cohort) -> None:
    with atomically(folder / "model.safetensors") as path:
        path.write_bytes(save(tensors))
    with atomically(folder / "scores.npz") as path, path.open("wb") as file:
        np.savez(
            file,
            ids=cohort.ids,
            classes=cohort.classes,
            targets=cohort.targets,
            roles=cohort.roles,
            probabilities=probabilities,
        )
