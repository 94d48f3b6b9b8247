# Weakly supervised localisation on THUMOS14, with the timing of W-TALC, CoLA and their successors.
# Relative paths start at this file's folder.

# The validation and test videos, as folders or as their zip files. The test set's needs REELMILL_ARCHIVE_PASSWORD.
# Only 200 and 213 of them have temporal annotations. To compute no others, name a list file of those.
videos: data/videos
store: features
# The folder that holds the annotations' CLASS_val.txt and CLASS_test.txt. Validation trains, and test tests.
labels: data/annotations

stages:
  # 25 frames a second and 16 a row, so that each row is 0.64 s.
  # CMCS's features squeeze every frame to 340x256, and so do these. W-TALC's do not state a size.
  frames: {op: decode, fps: 25, size: [340, 256], store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 16}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 16}

# For another project's model instead: `reelmill export wtalc DIR`, or `cola`.
experiments:
  # To learn from the annotations' times as well, add `supervision: segments`.
  locate: {task: localize, inputs: [rgb_i3d, flow_i3d], model: auto}
  # To compare with papers that round the truth, add `protocol: {grid_seconds: 0.64}`.
  rpn: {task: localize, inputs: [rgb_i3d, flow_i3d], model: rpn}
