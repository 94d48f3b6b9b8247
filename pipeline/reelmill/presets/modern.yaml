# X-CLIP beside optical flow, for your own videos. After `reelmill run`, try `reelmill search "someone falls"`.
# Relative paths start at this file's folder.

# A folder, a file, an archive, a glob or a list file, or a list of these.
videos: data/videos
store: features
# A CSV file with the columns video and label. Without it, each video's folder is its class.
# labels: data/labels.csv

stages:
  frames: {op: decode, fps: 25, short_side: 256, store: false}

  # 512 features of 8 frames out of every 32. X-CLIP knows text, so these can be searched.
  # `model` may be any VideoMAE, V-JEPA 2, TimeSformer, ViViT, X-CLIP, CLIP or SigLIP on the hub, or a folder.
  clip: {op: video_features, input: frames, model: microsoft/xclip-base-patch32, window: 32, stride: 16}

  # It sees the motion between those frames. To search only, leave it out: `reelmill run clip`.
  flow: {op: tvl1, input: frames, store: false}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 16}

  # An image model on single frames.
  # looks: {op: image_features, input: frames, model: facebook/dinov2-small, stride: 8}

experiments:
  best: {inputs: [clip, flow_i3d], fusion: auto}
  # From the classes' names alone.
  zero_shot: {inputs: [clip], encoder: zero_shot}
