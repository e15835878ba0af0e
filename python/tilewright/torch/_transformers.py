"""PyTorch's own transformers look at a mask's values, which no trace can. These do so with tensors alone."""

import torch
from torch import Tensor, nn


class Encoder(nn.TransformerEncoder):
    """Where all the padding is at the ends, PyTorch drops it, and puts zeros in its place before the norm."""

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        # A hint that is missing only makes PyTorch compare the mask with a causal one, to save time.
        is_causal = bool(is_causal)
        packs = getattr(self, "use_nested_tensor", False) and torch.backends.mha.get_fastpath_enabled()
        if not packs or src_key_padding_mask is None or mask is not None or src.dim() != 3:
            return super().forward(src, mask, src_key_padding_mask, is_causal)

        padding = src_key_padding_mask != 0
        if self.mask_check:
            is_token_after_padding = padding & ~padding.roll(-1, 1)
            is_token_after_padding[:, -1] = False
            dropped = padding & ~is_token_after_padding.any()
        else:
            dropped = padding = torch.arange(src.shape[1]) >= (~padding).sum(1, keepdim=True)
        x = src.masked_fill(dropped[..., None], 0)
        for layer in self.layers:
            x = layer(x, src_mask=None, is_causal=is_causal, src_key_padding_mask=padding)
        x = x.masked_fill(dropped[..., None], 0)
        return x if self.norm is None else self.norm(x)


class Decoder(nn.TransformerDecoder):
    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        masks = tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        return super().forward(tgt, memory, *masks, bool(tgt_is_causal), memory_is_causal)


def make_traceable(model: nn.Module) -> None:
    """Ours goes just before PyTorch's class among the bases, so that a subclass's `super()` finds it."""
    for module in model.modules():
        for ours in (Encoder, Decoder):
            own, theirs = type(module), ours.__bases__[0]
            if isinstance(module, theirs):
                module.__class__ = type(own.__name__, (ours,) if own is theirs else (own, ours), {})
