"""Loading a transformers model from a folder, strictly and without running code from it."""

from pathlib import Path
from typing import Any

from transformers.utils import logging

from reelmill.errors import UserError, listing

# Counters, and a vector that wav2vec2 uses only in training.
DISPENSABLE = ("num_batches_tracked", "masked_spec_embed")


def load_pretrained(folder: Path, processor_class: Any, model_class: Any, role: str) -> tuple[Any, Any]:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    options = {"local_files_only": True, "trust_remote_code": False}
    try:
        processor = processor_class.from_pretrained(folder, **options)
        model, report = model_class.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"{folder} holds no {role} that transformers can load: {str(error).splitlines()[0]}") from None
    # transformers would fill these with random numbers.
    if missing := sorted(name for name in report["missing_keys"] if not name.endswith(DISPENSABLE)):
        raise UserError(f"The {role} in {folder} lacks the weights {listing(missing, 3)}. Choose a trained one.")
    return processor, model.float().eval()
