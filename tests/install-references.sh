#!/bin/sh
# Installs the optional packages that some tests compare against. Usage: tests/install-references.sh PIP
set -e
"$1" install -q decord opensmile onedl-mmengine==0.10.12 json-tricks munkres pycocotools six
# Their own dependencies would replace the OpenCV that has cv2.optflow.
"$1" install -q --no-deps mmpose==1.3.2 mmcv-lite==2.2.0 controlnet-aux==0.0.10 rtmlib==0.0.16
