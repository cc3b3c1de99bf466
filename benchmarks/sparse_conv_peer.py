"""spconv's side of sparse_conv.py, which runs this in an environment with PyTorch.

It takes the folder of a case and saves spconv's output there. Then it repeats the convolution for
each line that it reads, with that many threads, and answers with a line.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import spconv.pytorch as spconv
import torch


def main(folder: Path) -> None:
    with np.load(folder / "case.npz") as case:
        sites, features, weights = case["coordinates"][0], case["features"][0], case["weights"]
    sites = sites - sites.min(axis=0)  # spconv's grid starts at zero
    grid = (sites.max(axis=0) + 1).tolist()
    indices = torch.from_numpy(np.insert(sites, 0, 0, axis=1))
    layer = spconv.SubMConv3d(*weights.shape[-2:], kernel_size=3, bias=False).eval()
    layer.weight.data = torch.from_numpy(np.moveaxis(weights, -1, 0).copy())

    @torch.no_grad()
    def forward() -> torch.Tensor:
        # A new tensor has no neighbours cached, so the search is part of each call.
        return layer(spconv.SparseConvTensor(torch.from_numpy(features), indices, grid, 1)).features

    # With more threads some rows come out wrong: those of spconv's scatter_add share two pointers.
    torch.set_num_threads(1)
    np.save(folder / "output.npy", forward().numpy())
    for threads in sys.stdin:
        torch.set_num_threads(int(threads))
        forward()
        print(flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
