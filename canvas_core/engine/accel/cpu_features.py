"""What this processor can do, where only private functions say so in every torch that we support."""

import torch


def cpu_has_fast_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and no faster than float32."""
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")  # private, so a release may lack them
    return any(getattr(torch.cpu, name, bool)() for name in checks)
