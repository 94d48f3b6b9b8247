"""What a localiser's report shows."""

import math

from reelmill.train.localize.record import LocalizerRecord
from reelmill.train.results import Excerpt
from reelmill.train.saved.folder import SavedExperiment

MAX_CLASSES = 40
MAX_EDGES = 150


def report_values(saved: SavedExperiment) -> dict[str, object]:
    """Classes on a unit circle, and the strongest links between them."""
    record = saved.read(LocalizerRecord)
    links = sorted(record.co_occurrence, key=lambda link: -link.share)[:MAX_EDGES]
    numbers = list(range(len(record.classes)))
    if len(numbers) > MAX_CLASSES:
        numbers = sorted({link.first for link in links} | {link.second for link in links})
    nodes = {}
    for place, number in enumerate(numbers):
        angle = 2 * math.pi * (place + 0.5) / len(numbers)
        nodes[number] = (record.classes[number], math.sin(angle), -math.cos(angle))
    edges = [(nodes[link.first], nodes[link.second], link.share) for link in links]
    graph = {"nodes": list(nodes.values()), "edges": edges}
    mistakes = [each for own in record.mistakes.values() for each in own]
    excerpts = [Excerpt(each.video, (each.start_seconds, each.end_seconds)) for each in mistakes]
    return {"record": record, "graph": graph, "excerpts": excerpts}
