"""PyTorch as the tutorials write it: a DataLoader over a data set that converts one picture at a time,
as torchvision's MNIST does with ToTensor and Normalize."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader

from benchmarks.peers import torch_tuned
from digitnet.data.dataset import Dataset, Split
from digitnet.recipe import Recipe


class Pictures(torch.utils.data.Dataset):
    def __init__(self, split: Split, shape: tuple[int, ...], recipe: Recipe) -> None:
        self.images, self.labels = torch.tensor(split.images).reshape(-1, *shape), torch.tensor(split.labels)
        self.recipe = recipe

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        picture = Image.fromarray(self.images[index].numpy())
        image = torch.from_numpy(np.array(picture)).reshape(-1).float().div(self.recipe.scale)
        if self.recipe.mean:
            image = image.sub_(self.recipe.mean).div_(self.recipe.std)
        return image, int(self.labels[index])


class Trainer(torch_tuned.Trainer):
    fused = False

    def load(self, data: Dataset) -> None:
        if not self.recipe.batch_size:  # full-batch tutorials keep their data in one tensor
            return super().load(data)
        self.loader = DataLoader(
            Pictures(data.train, data.shape, self.recipe), self.recipe.batch_size, shuffle=True
        )
        self.test = next(iter(DataLoader(Pictures(data.test, data.shape, self.recipe), len(data.test))))

    def batches(self) -> DataLoader:
        return self.loader if self.recipe.batch_size else super().batches()
