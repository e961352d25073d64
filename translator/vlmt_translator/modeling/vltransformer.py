"""The VLTransformer of Wang et al.: regions follow the text through the backbone's own encoder."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_translator.backbones.backbone import Backbone
from vlmt_translator.modeling.batch import IGNORED, Batch, Example
from vlmt_translator.modeling.loss import token_losses
from vlmt_translator.modeling.transformer import Encoded
from vlmt_translator.modeling.visual import VisualEmbedding, choose_regions, with_own_labels
from vlmt_translator.training.recipe import Visual


class VLTransformer(nn.Module):
    """Without ``space`` it has no visual part, and equals its backbone."""

    def __init__(
        self,
        backbone: Backbone,
        space: FeatureSpace | None = None,
        config: Visual | None = None,
        lowercase: bool = False,
        takes_hints: bool = False,
        takes_any_hint: bool = False,
    ) -> None:
        super().__init__()
        self.backbone, self.network = backbone, backbone.network
        self.space, self.config, self.lowercase = space, config or Visual(), lowercase
        # For nouns, and also for other terms, the form of address and the kind of text.
        self.takes_hints, self.takes_any_hint = takes_hints, takes_any_hint
        self.visual = VisualEmbedding(space, self.config, self.network.width) if space else None
        self.eval()

    def regions(self, record: Record | None) -> Record | None:
        if not (record and self.space):
            return None
        return choose_regions(with_own_labels(record, self.space), self.config, self.space)

    def example(self, source: str, regions: Record | None = None, target: str | None = None) -> Example:
        """Text as tokens, with the regions that ``self.regions`` chose."""
        if self.lowercase:
            source, target = source.lower(), target and target.lower()
        tokens = () if target is None else self.backbone.target_tokens(target)
        return Example(self.backbone.source_tokens(source), regions, tokens)

    def batch(self, examples: Sequence[Example]) -> Batch:
        return Batch.of(examples, self.backbone.conventions.start, self.network.device)

    def inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """What the encoder reads: vectors [B, L, D], which of them are no padding, and which have a position."""
        slots = self.network.embed(batch.tokens)
        if self.visual is not None:
            text_type, region_type = self.visual.types * self.visual.scale
            slots = slots + text_type  # equation 7: E_S = We(X) + Pe(X) + Te(X)
            if batch.regions is not None:
                regions = self.visual(batch.regions) + region_type  # equation 8: V = V + Te(V)
                slots = functional.pad(slots, (0, 0, 0, batch.is_region.shape[1] - slots.shape[1]))
                slots = slots.masked_scatter(batch.is_region[..., None], regions)  # equation 9: E = [E_S; V]
        return slots, batch.is_text | batch.is_region, batch.is_text

    def encode(self, batch: Batch) -> Encoded:
        return self.network.encode(*self.inputs(batch))

    def states(self, batch: Batch) -> Tensor:
        """The decoder's states [real target tokens, D], row after row. Padding never meets the vocabulary."""
        return self.network.decode(self.encode(batch), batch.inputs)[batch.labels != IGNORED]

    def logits(self, batch: Batch) -> Tensor:
        return self.network.logits(self.states(batch))

    def forward(self, batch: Batch, label_smoothing: float = 0.0) -> Tensor:
        """The loss of each real target token."""
        return token_losses(self.network, self.states(batch), batch.labels[batch.labels != IGNORED], label_smoothing)
