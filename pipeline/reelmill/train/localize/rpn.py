"""A relational prototypical network, rebuilt from the text of Huang et al. (AAAI 2020)."""

import torch
from torch import Tensor, nn

from reelmill.config.schema import RpnSettings
from reelmill.train.data.steps import Steps
from reelmill.train.localize.localizer import TOP_SHARE, Activations, Localizer, shared_out, top_mean
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.train.localize.weak_losses import evidence_loss, stray_loss

# The temperature of the softmax over time, in spreads of the similarity within the video.
WEIGHTING_SPREADS = 6.0
# Without a floor, attention can sink to zero everywhere, and then nothing more is learned.
MIN_ATTENTION = 0.01
# The default `suppression` of 3 weighs as much as `auto`'s of 1.
SUPPRESSION_SCALE = 1 / 3


def co_occurrence(targets: Tensor) -> Tensor:
    """(videos, classes) -> (classes, classes): the share of class i's videos that also show j, and 0 for j = i."""
    joint = targets.T @ targets
    return (joint / joint.diagonal()[:, None].clamp(min=1)).fill_diagonal_(0)


class GraphLayer(nn.Module):
    """D^-1/2 A D^-1/2 H W1 + D^-1 H W2, where D counts a class's edges and itself."""

    def __init__(self, inputs: int, outputs: int, separate_weights: bool) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, outputs, bias=False)
        self.neighbours = nn.Linear(inputs, outputs, bias=False) if separate_weights else None

    def forward(self, features: Tensor, graph: Tensor) -> Tensor:
        scale = (1 + graph.sum(dim=1, keepdim=True)).rsqrt()
        return (self.neighbours or self.own)((scale * graph * scale.T) @ features) + self.own(scale**2 * features)


class Branch(nn.Module):
    def __init__(self, width: int, labels: Tensor, settings: RpnSettings) -> None:
        super().__init__()
        self.settings = settings
        self.attend = nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1), nn.Sigmoid())
        if settings.prototypes == "graph":
            sizes = ((labels.shape[1], 2 * width), (2 * width, width))
            self.layers = nn.ModuleList(GraphLayer(*size, settings.separate_weights) for size in sizes)
        else:
            self.free = nn.Parameter(torch.randn(len(labels), width) / width**0.5)

    def prototypes(self, labels: Tensor, graph: Tensor) -> Tensor:
        """(classes, width)."""
        if self.settings.prototypes != "graph":
            return self.free
        return self.layers[1](nn.functional.leaky_relu(self.layers[0](labels, graph), 0.2), graph)

    def similarity(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        """(B, T, width) and ([B,] classes, width) -> (B, T, classes): minus the squared distance, scaled."""
        # At one fixed length, the clustering loss cannot win by shrinking everything to a point.
        rows, prototypes = (nn.functional.layer_norm(each, each.shape[-1:]) for each in (rows, prototypes))
        products = rows @ prototypes.mT / rows.shape[2] ** 0.5
        return 2 * (products - rows.shape[2] ** 0.5)

    def attention(self, embedded: Steps) -> Tensor:
        """(B, T, 1)."""
        return (self.attend(embedded.values) + MIN_ATTENTION if self.settings.attention else 1.0) * embedded.mask[
            ..., None
        ]

    def adapted(self, rows: Tensor, prototypes: Tensor, count: int) -> Tensor:
        """Move each prototype halfway to the mean of the `count` nearest rows, a few times: (B, classes, width)."""
        for _ in range(self.settings.prototype_updates):
            nearest = self.similarity(rows, prototypes).topk(count, dim=1).indices
            prototypes = (prototypes + rows[torch.arange(len(rows))[:, None, None], nearest].mean(dim=1)) / 2
        return prototypes


def _pooled(values: Tensor, attention: Tensor) -> Tensor:
    return (attention * values).sum(dim=1) / (attention.sum(dim=1) + 1e-8)


class Rpn(Localizer):
    """The paper has no background class. One is added for `suppression`, and where some videos show no action."""

    labels: Tensor
    graph: Tensor

    def __init__(self, design: LocalizerSpec) -> None:
        super().__init__(design)
        labels = torch.tensor(design.label_features) if design.label_features else torch.eye(design.classes)
        labels = nn.functional.normalize(labels.float())
        self.settings = design.settings.rpn
        self.has_background = design.has_background_videos or (self.settings.suppression > 0 and not design.is_wide)
        self.register_buffer("labels", torch.block_diag(labels, torch.ones(1, 1)) if self.has_background else labels)
        self.register_buffer("graph", torch.zeros(len(self.labels), len(self.labels)))
        self.branches = nn.ModuleList(Branch(width, self.labels, self.settings) for width in self.widths)

    def begin(self, targets: Tensor) -> None:
        if self.settings.co_occurrence:
            self.graph[: self.design.classes, : self.design.classes] = co_occurrence(targets)

    def loss(self, streams: list[Steps], targets: Tensor) -> Tensor:
        wanted = shared_out(targets, self.has_background)
        is_single = targets.sum(dim=1) == 1
        losses = []
        for branch, embedded in zip(self.branches, self.embed(streams), strict=True):
            assert isinstance(branch, Branch)
            similarity = branch.similarity(embedded.values, branch.prototypes(self.labels, self.graph))
            attention = branch.attention(embedded)
            losses.append(nn.functional.cross_entropy(_pooled(similarity, attention), wanted))
            if self.settings.suppression and self.has_background:
                losses.append(self._suppression(similarity, embedded, targets))
            if self.settings.prototypes != "linear":
                distances = -(_pooled(similarity, attention.detach()) * wanted).sum(dim=1)
                losses.append(self.settings.clustering * (distances * is_single).sum() / is_single.sum().clamp(min=1))
        return torch.stack(losses).sum()

    def _suppression(self, similarity: Tensor, embedded: Steps, targets: Tensor) -> Tensor:
        contests = similarity.float().log_softmax(dim=2)[:, :, None]
        strays = stray_loss(contests, embedded, targets[:, None], self)
        evidence = evidence_loss(contests[:, :, 0, :-1].exp(), embedded, targets, rows_add_up=True)
        return SUPPRESSION_SCALE * self.settings.suppression * (strays + evidence)

    def activations(self, branch: int, embedded: Steps) -> Activations:
        own = self.branches[branch]
        classes = self.design.classes
        assert isinstance(own, Branch)
        prototypes = own.prototypes(self.labels, self.graph)
        attention = own.attention(embedded)
        similarity = own.similarity(embedded.values, prototypes)
        rows = similarity.softmax(dim=2)
        if self.settings.similarity_weighting:
            count = max(1, min(rows.shape[1], self.design.long_rows) // TOP_SHARE)
            near = own.similarity(embedded.values, own.adapted(embedded.values, prototypes, count))
            # A softmax over time, scaled to a peak of 1. At the classes' temperature it would keep a row or two.
            temperature = WEIGHTING_SPREADS * near.std(dim=1, correction=0, keepdim=True) + 1e-6
            rows = rows * ((near - near.amax(dim=1, keepdim=True)) / temperature).exp()
        # Pooled scores favour one class a video, so the best rows get a say in which others to look for.
        best = top_mean(similarity.softmax(dim=2), embedded.mask, self.design.long_rows)
        video = (_pooled(similarity, attention).softmax(dim=1) + best) / 2
        return Activations(rows[..., :classes], video[:, :classes])
