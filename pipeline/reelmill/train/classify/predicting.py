"""Classifying new files with a saved experiment."""

import numpy as np
import torch

from reelmill.errors import UserError, suggestion
from reelmill.train.classify.fitting import build_classifier, logits_of
from reelmill.train.classify.record import ClassifierRecord, SavedMethod
from reelmill.train.classify.scoring import fuse
from reelmill.train.data.batches import Batches
from reelmill.train.data.inputs import Input
from reelmill.train.results import PredictedClasses, Prediction
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewFiles, NewSamples, extracted
from reelmill.train.trainer import in_batches


def predict_classes(saved: SavedExperiment, files: NewFiles, method_name: str | None) -> PredictedClasses:
    record = saved.read(ClassifierRecord)
    if method_name and method_name not in record.methods:
        raise UserError(f'{saved.folder} has no method "{method_name}". {suggestion(method_name, record.methods)}')
    method = record.methods[method_name or record.result["method"]]
    inputs: list[Input] = []
    for index in method.models:
        inputs += record.models[index].used_inputs
    # Read now, so that a damaged folder is refused before the extraction.
    targets = saved.tensors["targets"]
    with extracted(saved, files, inputs) as samples:
        if not samples.ids:
            return {"predictions": {}, "failed": samples.failed}
        by_seed = [_probabilities(saved, record, method, samples, targets, seed) for seed in record.seeds]
    predictions = {}
    for sample_id, probabilities in zip(samples.ids, np.mean(by_seed, axis=0), strict=True):
        if np.isnan(probabilities).any():
            samples.failed[sample_id] = "its streams show nothing, such as no person"
        else:
            predictions[sample_id] = _prediction(record, probabilities)
    return {"predictions": predictions, "failed": samples.failed}


def _probabilities(
    saved: SavedExperiment,
    record: ClassifierRecord,
    method: SavedMethod,
    samples: NewSamples,
    targets: np.ndarray,
    seed: int,
) -> np.ndarray:
    """(samples, classes). `targets` are of the held-out samples, on which a learned rule is fitted."""
    batches = in_batches(np.arange(len(samples.ids)))
    logits = []
    held_logits = []
    for index in method.models:
        model = record.models[index]
        state = saved.state(f"{seed}.{index}.")
        network = build_classifier(model, len(record.classes), state)
        loaders = []
        for spec in model.used_inputs:
            loaders.append(Batches(samples.streams.get(spec.name), spec, samples.ids).load(batches))
        logits.append(logits_of(network, map(list, zip(*loaders, strict=True))))
        held_logits.append(state["held_out"])
    return fuse(method.rule, torch.stack(logits).numpy(), torch.stack(held_logits).numpy(), targets, seed).probabilities


def _prediction(record: ClassifierRecord, probabilities: np.ndarray) -> Prediction:
    ranking = np.argsort(-probabilities, kind="stable")
    scores = {record.classes[index]: round(100 * float(probabilities[index]), 2) for index in ranking}
    if record.experiment["multi_label"]:
        return {"labels": [name for name, score in scores.items() if score > 50], "scores": scores}
    return {"label": record.classes[ranking[0]], "scores": scores}
