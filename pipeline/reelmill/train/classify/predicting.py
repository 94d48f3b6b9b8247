"""Classifying new files, or finding actions in them, with a saved experiment. The seeds' models are averaged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reelmill.config.schema import RunSettings
from reelmill.errors import UserError, suggestion
from reelmill.evaluation.segments import as_results
from reelmill.train.classify.methods import Model
from reelmill.train.classify.scoring import fuse
from reelmill.train.data.batches import Batches
from reelmill.train.localize.fitting import build_localizer, find_segments
from reelmill.train.localize.localizer import Localizer
from reelmill.train.localize.sequences import Videos
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.train.localize.task import as_segments
from reelmill.train.saved.new_samples import SavedExperiment
from reelmill.train.trainer import in_batches
from reelmill.train.worker import build, logits_of
from reelmill.workspace.reader import StageStreams


def predict(
    folder: Path, files: Sequence[str], method: str | None = None, run: RunSettings | None = None, inline: bool = False
) -> dict[str, Any]:
    """`files` are videos, folders or globs, or `STAGE=PATH` for one source stage."""
    saved = SavedExperiment(folder, run or RunSettings(), inline)
    methods = saved.record.get("methods", {})
    if method and method not in methods:
        raise UserError(f'{folder} has no method "{method}". {suggestion(method, methods)}')
    return (
        _classify(saved, files, methods[method or saved.record["result"]["method"]])
        if methods
        else _localize(saved, files)
    )


def saved_localizers(saved: SavedExperiment) -> tuple[LocalizerSpec, list[Localizer]]:
    design = LocalizerSpec.from_json(saved.record["design"])
    return design, [build_localizer(design, saved.state(f"{seed}.")) for seed in saved.record["seeds"]]


def _localize(saved: SavedExperiment, files: Sequence[str]) -> dict[str, Any]:
    """In ActivityNet's result layout, which `evaluate` reads."""
    design, localizers = saved_localizers(saved)
    with saved.extracted(files, [spec.name for spec in design.inputs]) as (streams, ids, failed):
        videos = Videos([streams.get(spec.name) for spec in design.inputs], design, ids)
        found = [
            as_segments(name, find_segments(localizers, videos[n]), saved.record["classes"])
            for n, name in enumerate(ids)
        ]
    return as_results(ids, [segment for segments in found for segment in segments]) | {"failed": failed}


def _classify(saved: SavedExperiment, files: Sequence[str], method: dict[str, Any]) -> dict[str, Any]:
    models = {index: Model.from_json(saved.record["models"][index]) for index in method["models"]}
    wanted = list(dict.fromkeys(spec.name for model in models.values() for spec in model.used_inputs))
    with saved.extracted(files, wanted) as (streams, ids, failed):
        probabilities = list(_probabilities(saved, models, method["rule"], streams, ids)) if ids else []
    predictions = {}
    for sample_id, row in zip(ids, probabilities, strict=True):
        if np.isnan(row).any():
            failed[sample_id] = "its streams show nothing, such as no person"
            continue
        ranked = {saved.record["classes"][n]: round(100 * float(row[n]), 2) for n in np.argsort(-row, kind="stable")}
        if saved.record["experiment"]["multi_label"]:
            predictions[sample_id] = {
                "labels": [name for name, score in ranked.items() if score > 50],
                "scores": ranked,
            }
        else:
            predictions[sample_id] = {"label": next(iter(ranked)), "scores": ranked}
    return {"predictions": predictions, "failed": failed}


def _probabilities(
    saved: SavedExperiment, models: dict[int, Model], rule: str | None, streams: dict[str, StageStreams], ids: list[str]
) -> np.ndarray:
    batches, runs = in_batches(np.arange(len(ids))), []
    for seed in saved.record["seeds"]:
        logits, held_logits = [], []
        for index, model in models.items():
            state = saved.state(f"{seed}.{index}.")
            loaded = zip(
                *(Batches(streams.get(spec.name), spec, ids).load(batches) for spec in model.used_inputs), strict=True
            )
            logits.append(logits_of(build(model, len(saved.record["classes"]), state), map(list, loaded)))
            held_logits.append(state["held_out"])
        evidence = torch.stack(held_logits).numpy(), saved.tensors["targets"].numpy()
        runs.append(fuse(rule, torch.stack(logits).numpy(), *evidence, seed).probabilities)
    return np.mean(runs, axis=0)
