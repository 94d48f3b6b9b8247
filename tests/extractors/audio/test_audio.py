import numpy as np
import pytest
from scipy.io import wavfile

from reelmill_extractors.audio.sound import sound_windows
from tests.comparing import relative_error
from tests.videos import drifting, tone, write_video_with_sound


def audio(project, sound, delay_seconds=0, **settings):
    write_video_with_sound(project.folder / "videos/a.mkv", drifting(25), sound, delay_seconds=delay_seconds)
    assert not project.configure({"sound": {"op": "audio", **settings}}).run().failed
    return project.open()["sound"]


def test_tones_peak_in_their_mel_bands_at_their_times(project):
    stream = audio(project, np.concatenate([tone(440, 1), tone(3000, 1.2)]), delay_seconds=1, window_seconds=1)["a"]
    assert stream.shape == (3, 192)
    assert stream.start_seconds.tolist() == [0, 1, 2]
    mels = 2595 * np.log10(1 + np.array([440, 3000, 8000]) / 700)
    assert stream.data[1:, :64].argmax(axis=1).tolist() == (65 * mels[:2] / mels[2] - 1).round().tolist()
    assert np.allclose(stream[0][:64], np.log(1e-6))


@pytest.mark.parametrize(("window", "stride", "rows"), [(1, 0.25, 97), (0.5, 12, 3), (30, 1, 1)])
def test_windows_are_the_right_samples_of_a_long_track(tmp_path, window, stride, rows):
    sound = np.random.default_rng(0).uniform(-1, 1, 25 * 16_000).astype(np.float32)
    wavfile.write(tmp_path / "a.wav", 16_000, sound)
    found = np.concatenate([block.data for block in sound_windows(tmp_path / "a.wav", {}, window, stride, "fail")])
    starts = (np.arange(rows) * stride * 16_000).astype(int)
    assert np.array_equal(found, sound[(starts[:, None] + np.arange(int(window * 16_000))) % len(sound)])


def test_a_silent_video_lacks_the_stream_and_does_not_fail(project):
    project.add("no_track.mp4")
    streams = audio(project, np.zeros(40_000))
    assert not streams
    assert streams.absent == {"a", "no_track"}
    with pytest.raises(KeyError, match="no sound track"):
        streams["no_track"]
    assert project.run().cached == 2


def test_opensmile_gives_the_packages_own_1582_features(project):
    opensmile = pytest.importorskip("opensmile")
    wavfile.write(project.folder / "a.wav", 16_000, sound := tone(220, 1, 16_000).astype(np.float32))
    project.configure({"sound": {"op": "audio", "path": "a.wav", "opensmile": "IS10", "window_seconds": 1}}).run()
    expected = opensmile.Smile(opensmile.FeatureSet.IS10).process_signal(sound, 16_000).to_numpy()
    assert expected.shape == (1, 1582)
    assert np.allclose(project.open()["sound"]["a"].data, expected)


def test_a_hub_model_gives_its_mean_hidden_state(project, hub):
    import torch
    from transformers import Wav2Vec2Model

    name = "facebook/wav2vec2-base-960h"
    wavfile.write(project.folder / "a.wav", 16_000, sound := tone(220, 0.64, 16_000).astype(np.float32))
    project.configure({"sound": {"op": "audio", "path": "a.wav", "model": name}}).run()
    expected = Wav2Vec2Model.from_pretrained(name)(
        torch.tensor((sound - sound.mean()) / sound.std())[None]
    ).last_hidden_state
    assert relative_error(project.open()["sound"]["a"].data, expected.mean(dim=1).detach()) < 1e-3
