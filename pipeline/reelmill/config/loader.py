"""YAML as plain data, read as people mean it."""

import re

import yaml


class Loader(yaml.SafeLoader):
    pass


# YAML 1.1 takes 1e-3 for text.
Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]*\d[eE][-+]?\d+$"), "-+.0123456789")
# A folder may be called 2024-01-31.
Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
