# Features for ActionFormer and OpenTAD, with the timing of their THUMOS14 configs.
# After `reelmill run`: `reelmill export actionformer DIR`, or `opentad`.
# Relative paths start at this file's folder.

# A folder, an archive, a glob or a list file.
videos: data/videos
store: features
# Columns video, label, start, end and split. THUMOS14's annotation folder and ActivityNet's JSON also work.
labels: data/labels.csv

stages:
  # Each video keeps its own frame rate, and a row starts every fourth frame. For variable rates, add `fps: 30`.
  # The published features squeeze every frame to 340x256. Their crop is not known.
  frames: {op: decode, size: [340, 256], store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 4}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 4}
