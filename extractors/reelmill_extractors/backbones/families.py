"""The families of transformers' models that make features. A new one is a row in `FAMILIES`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from reelmill.errors import UserError, listing
from reelmill.weights.repositories import ModelConfig

PROCESSOR_FILES = ("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json")
TOKENISER_FILES = ("tokenizer.json", "vocab.json", "spiece.model")

# From the family's plain model and its pixels to (B, D). A classifier's own input is used in its place.
Pool = Callable[[Any, Any], Any]


def first_token(model: Any, pixels: Any) -> Any:
    return model(pixels).last_hidden_state[:, 0]


def mean_token(model: Any, pixels: Any) -> Any:
    return model(pixels).last_hidden_state.mean(dim=1)


def mean_encoded_token(model: Any, pixels: Any) -> Any:
    return model(pixels, skip_predictor=True).last_hidden_state.mean(dim=1)


def pooled(model: Any, pixels: Any) -> Any:
    return model(pixels).pooler_output.flatten(1)


def image_embedding(model: Any, pixels: Any) -> Any:
    return model.get_image_features(pixels).pooler_output


def video_embedding(model: Any, pixels: Any) -> Any:
    return model.get_video_features(pixels).pooler_output


class Family(NamedTuple):
    title: str
    pool: Pool
    # Where the config says how many frames make a clip. An image model has none.
    frames_at: tuple[str, ...] = ()
    processor: str = "AutoImageProcessor"
    # How its texts are padded, if it has a text encoder. SigLIP reads the last token.
    text_padding: str | None = None
    # Whether it works with another number of frames than it was trained with.
    takes_any_frames: bool = False
    # A pattern for the names of its convolutional parts that can be traced, and so take the fast path.
    fused_parts: str | None = None

    def frames(self, config: ModelConfig) -> int | None:
        found: Any = config
        for key in self.frames_at:
            found = (found or {}).get(key)
        return found if self.frames_at else None


# By the `model_type` in a model's config.
FAMILIES = {
    "videomae": Family("VideoMAE", mean_token, ("num_frames",), "AutoVideoProcessor"),
    "vjepa2": Family("V-JEPA 2", mean_encoded_token, ("frames_per_clip",), "AutoVideoProcessor", takes_any_frames=True),
    "timesformer": Family("TimeSformer", first_token, ("num_frames",), "AutoVideoProcessor"),
    "vivit": Family("ViViT", first_token, ("num_frames",), "AutoVideoProcessor"),
    "xclip": Family("X-CLIP", video_embedding, ("vision_config", "num_frames"), text_padding="longest"),
    "clip": Family("CLIP", image_embedding, text_padding="longest"),
    "siglip": Family("SigLIP", image_embedding, text_padding="max_length"),
    "dinov2": Family("DINOv2", first_token),
    "dinov2_with_registers": Family("DINOv2", first_token),
    "dinov3_vit": Family("DINOv3", first_token),
    "vit": Family("ViT", first_token),
    "swin": Family("Swin", pooled),
    "convnext": Family("ConvNeXt", pooled),
    "resnet": Family("ResNet", pooled, fused_parts=r"embedder\.embedder|encoder\.stages\.\d+"),
}


def is_timm(config: ModelConfig) -> bool:
    return "architecture" in config


def is_classifier(config: ModelConfig) -> bool:
    return "Classification" in str(config.get("architectures"))


def family_of(name: str, config: ModelConfig) -> Family:
    kind = str(config.get("model_type"))
    if kind not in FAMILIES:
        titles = listing(dict.fromkeys(family.title for family in FAMILIES.values()), len(FAMILIES))
        raise UserError(
            f'{name} is of the type "{kind}", which is no image or video model that reelmill knows: {titles}.'
        )
    return FAMILIES[kind]


def knows_text(config: ModelConfig) -> bool:
    family = FAMILIES.get(config.get("model_type", ""))
    return bool(family and family.text_padding) and not is_classifier(config)


def needed_files(name: str, config: ModelConfig) -> list[tuple[str, ...]]:
    # It refuses a model of an unknown family.
    family_of(name, config)
    return [PROCESSOR_FILES, TOKENISER_FILES] if knows_text(config) else [PROCESSOR_FILES]
