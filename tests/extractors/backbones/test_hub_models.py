import numpy as np
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize

import reelmill
from reelmill import UserError
from reelmill.executors import resources
from reelmill_extractors.backbones.families import FAMILIES
from tests.comparing import relative_error
from tests.hub_models import edit_config, save_tiny
from tests.videos import drifting


def extract(project, op, model="model", **settings):
    """The stage's stream, and the frames that it was made of."""
    project.add("a.mp4", drifting(32, height=60, width=90))
    stages = {"frames": {"op": "decode"}, "it": {"op": op, "input": "frames", "model": model, **settings}}
    assert not project.configure(stages).run().failed
    features = project.open()
    return features["it"]["a"], features["frames"]["a"].data


def head_of(project):
    plan = project.plan()
    return plan.config.stages["it"].operator.own_head(plan.recipes.fetch("it"))


# By the families' own documentation: the class that is saved, and its one vector for a processor's output.
BACKBONES = {
    "videomae": ("VideoMAEForPreTraining", lambda model, pixels: model.videomae(pixels)[0].mean(1)),
    "vjepa2": (None, lambda model, pixels: model.get_vision_features(pixels).mean(1)),
    "timesformer": (None, lambda model, pixels: model(pixels)[0][:, 0]),
    "vivit": (None, lambda model, pixels: model(pixels)[0][:, 0]),
    "xclip": (None, lambda model, pixels: model.get_video_features(pixels).pooler_output),
    "clip": (None, lambda model, pixels: model.visual_projection(model.vision_model(pixels).pooler_output)),
    "siglip": (None, lambda model, pixels: model.vision_model(pixels).pooler_output),
    "vit": (None, lambda model, pixels: model(pixels)[0][:, 0]),
    **{
        name: (None, lambda model, pixels: model(pixels).pooler_output.flatten(1))
        for name in ("dinov2", "dinov2_with_registers", "dinov3_vit", "swin", "convnext", "resnet")
    },
}


def pixels_of(processor, frames, is_video):
    inputs = processor(**{"videos" if is_video else "images": list(frames)}, return_tensors="pt")
    return inputs.get("pixel_values_videos", inputs.get("pixel_values"))


def rows_and_pixels(project, family, processor):
    """Of the second window, or of the second sampled frame."""
    if FAMILIES[family].frames_at:
        stream, frames = extract(project, "video_features")
        return stream[1], pixels_of(processor, frames[[18, 22, 26, 30]], True)
    stream, frames = extract(project, "image_features", stride=5)
    return stream[1], pixels_of(processor, frames[[5]], False)


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_each_family_equals_transformers(project, family):
    model_class, vector = BACKBONES[family]
    model, processor = save_tiny(project.folder / "model", family, model_class, max_shard_size="20kB")
    row, pixels = rows_and_pixels(project, family, processor)
    assert relative_error(row, vector(model, pixels)[0]) < 1e-4
    assert head_of(project) is None


@pytest.mark.parametrize(
    ("family", "model_class"),
    [
        ("videomae", "VideoMAEForVideoClassification"),
        ("vjepa2", "VJEPA2ForVideoClassification"),
        ("timesformer", "TimesformerForVideoClassification"),
        ("vivit", "VivitForVideoClassification"),
        ("dinov2", "Dinov2ForImageClassification"),
        ("resnet", "ResNetForImageClassification"),
    ],
)
@torch.no_grad()
def test_a_classifiers_rows_and_head_give_its_logits(project, family, model_class):
    model, processor = save_tiny(project.folder / "model", family, model_class)
    row, pixels = rows_and_pixels(project, family, processor)
    head = head_of(project)
    assert head.classes == ["hop", "skip", "jump"]
    assert relative_error(head.logits(row[None]), model(pixels).logits) < 1e-4


@torch.no_grad()
def test_an_image_model_gives_a_clip_the_mean_direction_of_its_frames(project):
    model, processor = save_tiny(project.folder / "model", "clip")
    stream, frames = extract(project, "video_features", window=8, stride=4, frames=2)
    vectors = model.get_image_features(pixels_of(processor, frames[[6, 10]], False)).pooler_output
    assert relative_error(stream[1], normalize(normalize(vectors).mean(0), dim=0)) < 1e-4
    half, _ = extract(project, "video_features", window=8, stride=4, frames=2, precision="bfloat16")
    assert 0 < relative_error(half.data, stream.data) < 0.05


@pytest.mark.parametrize(
    "name", ["microsoft/xclip-base-patch32", "facebook/dinov2-small", "google/vit-base-patch16-224"]
)
@torch.no_grad()
def test_published_models_equal_transformers(project, hub, name):
    is_video = "xclip" in name
    stream, frames = extract(project, "video_features" if is_video else "image_features", name, stride=32)
    model = tf.AutoModel.from_pretrained(name)
    pixels = pixels_of(tf.AutoProcessor.from_pretrained(name), frames[1:16:2] if is_video else frames[:1], is_video)
    expected = model.get_video_features(pixels).pooler_output if is_video else model(pixels).last_hidden_state[:, 0]
    assert relative_error(stream.data, expected) < 1e-4


def test_weights_that_are_missing_or_have_no_place_are_refused(project):
    save_tiny(folder := project.folder / "model", "videomae", "VideoMAEForVideoClassification")
    state = load_file(path := folder / "model.safetensors")
    state = {name: tensor.clone() for name, tensor in state.items()}
    save_file({name: tensor for name, tensor in state.items() if "fc_norm" not in name}, path)
    with pytest.raises(UserError, match=r"lacks the weights fc_norm\.bias"):
        extract(project, "video_features")
    save_file(state | {"extra.weight": torch.ones(2)}, path)
    with pytest.raises(UserError, match=r"no place for: extra\.weight"):
        extract(project, "video_features")


def test_an_unsuitable_model_is_refused_before_any_work(project, monkeypatch):
    save_tiny(folder := project.folder / "model", "videomae", max_shard_size="20kB")

    def refused(message, op="video_features", **settings):
        with pytest.raises(UserError, match=message):
            extract(project, op, **settings)
        assert not project.files("*.h5")

    refused("is a video model. Use `op: video_features`", "image_features")
    refused("takes only as many frames", frames=8)
    refused("is no folder", model="./elsewhere")
    with monkeypatch.context() as patch:
        patch.setattr(resources, "usable_memory_bytes", lambda: 10**9)
        refused(r"would need about 1\.0 GB of memory")
    min(folder.glob("*.safetensors")).unlink()
    refused("has no model-00001-of")
    edit_config(folder, model_type="bert")
    refused('of the type "bert", which is no image or video model')


def test_code_in_a_models_folder_never_runs(project):
    save_tiny(folder := project.folder / "model", "vit")
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit_config(folder, architectures=["Own"], auto_map={"AutoModel": "own.Own", "AutoConfig": "own.Own"})
    with pytest.raises(UserError, match="needs its own code"):
        extract(project, "image_features")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("family", ["clip", "siglip"])
@torch.no_grad()
def test_texts_score_as_in_the_model(project, family):
    model, processor = save_tiny(project.folder / "model", family)
    stream, frames = extract(project, "image_features", stride=16)
    plan = project.plan()
    head = plan.config.stages["it"].operator.text_encoder(plan.recipes.fetch("it"))(texts := ["a hop", "jump"])
    inputs = processor(text=texts, images=list(frames[::16]), padding="max_length", max_length=16, return_tensors="pt")
    expected = model(**inputs).logits_per_image - getattr(model, "logit_bias", 0)
    assert np.allclose(head.logits(stream.data), expected, atol=1e-4)


def test_a_tuned_clip_knows_no_text_and_its_classes_need_unscaled_rows(project):
    save_tiny(project.folder / "model", "clip", "CLIPForImageClassification")
    extract(project, "video_features")
    assert head_of(project) is None
    with pytest.raises(UserError, match="knows no text"):
        reelmill.Project(project.config).search("a hop", "it")
