# Faces and voices in RAVDESS (Livingstone and Russo, 2018), with features from KangHyunWook's repository.
labels: data/ravdess/labels.csv
store: features

stages:
  face: {op: arrays, path: data/ravdess/face.npz}
  audio: {op: arrays, path: data/ravdess/audio.npz}

experiments:
  emotion: {inputs: [face, audio], folds: 4}
  everything: {inputs: [face, audio], fusion: all, folds: 4}
