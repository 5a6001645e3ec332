"""Modules as tutorials write them, and some with a tutorial's mistakes."""

import random

import torch
import torch.nn.functional as F
from torch import nn


def flat():
    return nn.Sequential(nn.Linear(784, 16), nn.ReLU(), nn.Linear(16, 10))


def flat_tanh():
    return nn.Sequential(nn.Linear(784, 16), nn.Tanh(), nn.Linear(16, 10))


def logarithms():
    return flat().append(nn.LogSoftmax(dim=1))


def probabilities():
    return flat().append(nn.Softmax(dim=1))


def lazy():
    return nn.Sequential(nn.LazyLinear(16), nn.ReLU(), nn.LazyLinear(10))


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 4, 5, stride=2), nn.BatchNorm2d(4)
        self.fc, self.unused = nn.Linear(144, 10), nn.Linear(2, 2)
        self.register_buffer("order", torch.randperm(144))
        self.register_buffer("mask", torch.full((144,), -torch.inf))

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.norm(self.conv(x.float()))), 2).view(-1, 144)
        x = F.dropout(torch.maximum(x[:, self.order], self.mask), random.uniform(0.1, 0.3), self.training)
        return F.log_softmax(self.fc(x), dim=1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.fc = nn.RNN(28, 16, batch_first=True), nn.Linear(16, 10)

    def forward(self, x):
        states, _ = self.rnn(x, torch.zeros(1, len(x), 16))
        return self.fc(states[:, 14]).squeeze(), states


class WrongWidth(Convolutional):
    def forward(self, x):
        x = self.conv(x).flatten(1)
        return self.fc(x)


class TooFewOutputs(Convolutional):
    def forward(self, x):
        return super().forward(x)[:, :9]


class FailsInTraining(Convolutional):
    def forward(self, x):
        scale = 1 / (not self.training)
        return scale * super().forward(x)


class AlwaysDrops(Convolutional):
    def forward(self, x):
        return super().forward(F.dropout(x))


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, outer):
        return outer * context.saved_tensors[0]  # the 2 is missing


class WrongBackward(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(784, 8), nn.Linear(8, 10)

    def forward(self, x):
        return self.last(Square.apply(self.first(x)))


class SoftmaxInEvaluation(nn.Sequential):
    def __init__(self):
        super().__init__(*flat())

    def forward(self, x):
        return super().forward(x) if self.training else super().forward(x).softmax(dim=1)
