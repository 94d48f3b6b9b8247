"""Loading a transformers model from a folder, strictly and without running code from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from reelmill.errors import UserError, first_line, listing

# Counters, and a vector that wav2vec2 uses only in training.
DISPENSABLE = ("num_batches_tracked", "masked_spec_embed")
OPTIONS = {"local_files_only": True, "trust_remote_code": False}


def load_pretrained(folder: Path, processor_class: Any, model_class: Any, role: str) -> tuple[Any, Any]:
    return load_processor(folder, processor_class, role), load_model(folder, model_class, role)


def load_processor(folder: Path, processor_class: Any, role: str) -> Any:
    with _loading(folder, role):
        return processor_class.from_pretrained(folder, **OPTIONS)


def load_model(
    folder: Path, model_class: Any, role: str, unused: tuple[str, ...] = (), refuses_spare_weights: bool = False
) -> Any:
    """`unused` are the ends of the names of weights that may be there or not."""
    with _loading(folder, role):
        model, report = model_class.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, output_loading_info=True, **OPTIONS
        )
    missing, spare = (
        sorted(name for name in report[kind] if not name.endswith(DISPENSABLE + unused))
        for kind in ("missing_keys", "unexpected_keys")
    )
    # transformers would fill these with random numbers.
    if missing:
        raise UserError(f"The {role} in {folder} lacks the weights {listing(missing, 3)}. Choose a trained one.")
    if spare and refuses_spare_weights:
        raise UserError(
            f"The {role} in {folder} has weights that its config has no place for: {listing(spare, 3)}. Save it again."
        )
    return model.eval()


@contextmanager
def _loading(folder: Path, role: str) -> Iterator[None]:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # Damaged files raise the errors of safetensors, pickle, tokenizers and others.
        raise UserError(f"{folder} holds no {role} that transformers can load: {first_line(error)}") from None
