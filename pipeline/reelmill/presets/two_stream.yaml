# Two-stream features and pose, for your own videos.
# Relative paths start at this file's folder.

# A folder, a file, an archive, a glob or a list file, or a list of these.
videos: data/videos

# The cache. Several configs can share one.
store: features

# A CSV file with the columns video and label, and optionally group and split.
# Without it, each video's folder is its class.
# labels: data/labels.csv

# What to compute. Changing a setting recomputes that stage and those after it, and keeps the earlier results.
stages:
  # Upright RGB frames. They are large and quick to decode again, so they are not stored.
  frames: {op: decode, fps: 25, short_side: 256, store: false}

  # TV-L1 optical flow. `preset: fast` trades a little accuracy for speed.
  flow: {op: tvl1, input: frames}

  # 1,024 features for every 16 frames. `weights` is a name from `reelmill weights`, or a file.
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 16}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 16}

  # Two people's boxes, each in a slot of their own, and then their COCO-17 joints.
  # To leave pose out, name the other stages: `reelmill run rgb_i3d flow_i3d`.
  people: {op: people, input: frames, detector: yolox_nano.coco, max_people: 2, detect_every: 5}
  pose: {op: onnx_pose, input: frames, boxes: people, weights: rtmpose_m.body7}

  # PoseC3D's volumes, drawn from the joints when they are read.
  heatmaps: {op: heatmaps, input: pose, size: 56, store: false}

  # Any timm model on single frames, and a motion feature that needs no weights.
  # looks: {op: image_features, input: frames, model: resnet18.a1_in1k, stride: 8}
  # motion: {op: flow_histogram, input: flow}

# What `reelmill train` fits. Each stream is also scored alone.
# `fusion: auto` picks a method by validation, and `fusion: all` shows every one. `folds: 5` cross-validates.
experiments:
  best: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: auto}
  # The two that papers usually report. They reuse the models above.
  late: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: mean}
  early: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: concat}

# How to compute, such as {workers: 4, device: cpu}. By default reelmill uses what this process may use.
run: {}
