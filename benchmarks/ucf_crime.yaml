# Anomalies in UCF-Crime (Sultani, Chen and Shah, CVPR 2018), from the I3D features of Park et al. (2020).
# Each video is 32 rows, and the labels' times count rows. `python -m benchmarks.ucf_crime` runs it.
labels: data/ucf_crime/labels.csv
store: features

stages:
  rgb: {op: arrays, path: data/ucf_crime/rgb.npz, rate: 1}
  flow: {op: arrays, path: data/ucf_crime/flow.npz, rate: 1}

experiments:
  ucf_auto: &auto {task: localize, inputs: [rgb, flow], seeds: 3, protocol: {tiou: "0.1:0.1:0.5"}}
  ucf_rpn: {<<: *auto, model: rpn}
  ucf_mil: {<<: *auto, model: mil}
