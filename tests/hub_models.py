"""Tiny models of transformers' families, with random weights, saved as their authors would."""

import json
import string

import torch
import transformers as tf

TRANSFORMER = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
IMAGE = TRANSFORMER | {"image_size": 32, "patch_size": 16}
VIDEO = IMAGE | {"num_frames": 4}
TEXT = TRANSFORMER | {
    "vocab_size": 60,
    "max_position_embeddings": 16,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
SQUARE = {"height": 32, "width": 32}
CROP = {"size": {"shortest_edge": 36}, "crop_size": SQUARE}
CLASSES = {"id2label": {0: "hop", 1: "skip", 2: "jump"}}


def tokeniser():
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    return tf.CLIPTokenizer({word: n for n, word in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}, [])


def parts(family):
    """Its config, and its processor."""
    match family:
        case "videomae":
            return tf.VideoMAEConfig(**VIDEO, **CLASSES, decoder_num_hidden_layers=1), tf.VideoMAEVideoProcessor(**CROP)
        case "vjepa2":
            sizes = {"crop_size": 32, "patch_size": 16, "frames_per_clip": 4, "pred_hidden_size": 24}
            layers = {"num_hidden_layers": 1, "pred_num_hidden_layers": 1, "num_pooler_layers": 1}
            heads = {"hidden_size": 24, "num_attention_heads": 2, "pred_num_attention_heads": 2}
            return tf.VJEPA2Config(**sizes, **layers, **heads, **CLASSES), tf.VJEPA2VideoProcessor(crop_size=32)
        case "timesformer":
            return tf.TimesformerConfig(**VIDEO, **CLASSES), tf.TimesformerVideoProcessor(**CROP)
        case "vivit":
            config = tf.VivitConfig(**TRANSFORMER, **CLASSES, image_size=32, num_frames=4, tubelet_size=[2, 16, 16])
            return config, tf.VivitVideoProcessor(**CROP)
        case "xclip":
            across = {"mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
            config = tf.XCLIPConfig(text_config=TEXT, vision_config=VIDEO | across, projection_dim=16)
            return config, tf.XCLIPProcessor(tf.VideoMAEImageProcessor(**CROP), tokeniser())
        case "clip":
            config = tf.CLIPConfig(text_config=TEXT, vision_config=IMAGE, projection_dim=16)
            return config, tf.CLIPProcessor(tf.CLIPImageProcessor(**CROP), tokeniser())
        case "siglip":
            config = tf.SiglipConfig(text_config=TEXT, vision_config=IMAGE)
            return config, tf.SiglipProcessor(tf.SiglipImageProcessor(size=SQUARE), tokeniser())
        case "swin":
            config = tf.SwinConfig(image_size=32, embed_dim=8, depths=[1], num_heads=[2], window_size=2, **CLASSES)
        case "convnext":
            config = tf.ConvNextConfig(num_stages=2, hidden_sizes=[8, 8], depths=[1, 1], **CLASSES)
        case "resnet":
            config = tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], **CLASSES)
        case _:
            config = tf.AutoConfig.for_model(family, **IMAGE, **CLASSES)
    return config, tf.BitImageProcessor(**CROP)


def save_tiny(folder, family, model_class=None, **options):
    torch.manual_seed(0)
    config, processor = parts(family)
    model = (getattr(tf, model_class)(config) if model_class else tf.AutoModel.from_config(config)).eval()
    # Norms start as the identity, which would hide a missing one.
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder, **options)
    processor.save_pretrained(folder)
    return model, processor


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
