"""Ways to describe windows of sound: (windows, samples) -> (windows, D)."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.audio.sound import SAMPLE_RATE

FRAME_SAMPLES = 400
HOP_SAMPLES = 160
FFT_SAMPLES = 512
BANDS = 64
POWER_FLOOR = 1e-6


@cache
def _mel_filters() -> np.ndarray:
    """(frequencies, bands): triangles of height 1, evenly spaced on HTK's mel scale from 0 to 8 kHz."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), BANDS + 2))
    hertz = np.fft.rfftfreq(FFT_SAMPLES, 1 / SAMPLE_RATE)
    return np.stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)


def log_mel_statistics(windows: np.ndarray) -> np.ndarray:
    """For each of 64 bands, over frames of 25 ms every 10 ms: the mean, the spread, and the spread of the changes."""
    frames = np.lib.stride_tricks.sliding_window_view(windows, FRAME_SAMPLES, axis=1)[:, ::HOP_SAMPLES]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES + 1)[:-1], FFT_SAMPLES)) ** 2
    bands = np.log(power @ _mel_filters() + POWER_FLOOR)
    return np.concatenate([bands.mean(axis=1), bands.std(axis=1), np.diff(bands, axis=1).std(axis=1)], axis=1)


def opensmile_set(name: str) -> Callable[[np.ndarray], np.ndarray]:
    try:
        import opensmile
    except ImportError:
        raise UserError(
            "`opensmile` needs the opensmile package: install reelmill with the extra [opensmile]."
        ) from None
    smile = opensmile.Smile(opensmile.FeatureSet[name], opensmile.FeatureLevel.Functionals)
    # It converts to 16 bits, where 1.0 would wrap round.
    return lambda windows: np.stack([smile(window.clip(-1, 32767 / 32768), SAMPLE_RATE).ravel() for window in windows])


def hub_model(folder: Path, device: Device) -> Callable[[np.ndarray], np.ndarray]:
    """The mean over time of the model's last hidden states."""
    from transformers import AutoFeatureExtractor, AutoModel

    from reelmill_extractors.inference import Batched
    from reelmill_extractors.pretrained import load_pretrained

    extractor, model = load_pretrained(folder, AutoFeatureExtractor, AutoModel, "model of sound")
    if getattr(extractor, "sampling_rate", None) != SAMPLE_RATE or model.config.is_encoder_decoder:
        raise UserError(f"The model in {folder} is not an encoder of 16 kHz sound, as wav2vec2 and HuBERT are.")
    model.to(device.name)

    def forward(windows: np.ndarray) -> np.ndarray:
        inputs = extractor(list(windows), sampling_rate=SAMPLE_RATE, return_tensors="pt").to(device.name)
        return model(**inputs).last_hidden_state.mean(dim=1).cpu().numpy()

    batched = Batched(device, forward)
    return lambda windows: np.concatenate(batched(windows))
