# The audio-visual emotion hybrid of Fan et al. (EmotiW 2016): three models, weighted on validation.
# Relative paths start at this file's folder.

# Videos with their sound. One without a face or a sound track is classified from the rest.
videos: data/videos
store: features
# Columns video and label, and group for the speaker.
labels: data/labels.csv

stages:
  frames: {op: decode, fps: 25, store: false}
  faces: {op: faces, input: frames, weights: yunet.2023mar, size: 128}
  # The paper uses a network that was tuned on facial expressions, and found that this matters.
  # If you have one, give its timm architecture as `model` and its file as `weights`.
  looks: {op: image_features, input: faces, model: resnet18.a1_in1k}
  dynamics: {op: c3d, input: faces, weights: c3d.sports1m}
  # `opensmile: IS10` gives 1,582 features of the paper's kind. It needs the extra [opensmile].
  sound: {op: audio}

experiments:
  hybrid:
    inputs: [looks, dynamics, sound]
    encoder: {looks: lstm, dynamics: linear, sound: svm}
    fusion: weighted
