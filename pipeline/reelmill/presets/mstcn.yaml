# Features for MS-TCN's action segmentation: one row for every frame, from the 21 frames around it.
# After `reelmill run`: `reelmill export mstcn DIR`.
# Relative paths start at this file's folder.

videos: data/videos
store: features
# Columns video, label, start, end and split. Frames in no segment become "background".
labels: data/labels.csv

stages:
  # MS-TCN works at 15 frames a second. Its own features pad the ends with zeros, and these repeat the nearest frame.
  # These frames keep their aspect ratio. The frame size of its own features has not been matched.
  frames: {op: decode, fps: 15, short_side: 256, store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 21, stride: 1, edges: center}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 21, stride: 1, edges: center}
