# From the published I3D features of THUMOS14 to a mAP: `reelmill run`, and then `reelmill train`.
# It expects CoLA's layout: one (T, 1024) .npy file for each video and stream, with 16 frames a row at 25 fps.
#
# For ActivityNet 1.2, change the paths, and set
#   labels: data/activity_net.v1-2.min.json
#   protocol: {tiou: "0.5:0.05:0.95"}
labels: data/annotations # holds annotation_val/ and annotation_test/

stages:
  rgb: {op: arrays, path: [data/features/train/rgb, data/features/test/rgb], rate: 25/16}
  flow: {op: arrays, path: [data/features/train/flow, data/features/test/flow], rate: 25/16}

experiments:
  # THUMOS14's papers train either on the segments, or on each video's classes alone.
  segments: {task: localize, inputs: [rgb, flow], supervision: segments}
  video: {task: localize, inputs: [rgb, flow]}
