"""whodunit's default network and training step on PyTorch Geometric and scikit-learn.

It reads what `whodunit graphs` prints, so it has the same graphs, weights and dropped edges.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_batch

WIDTH = 32
BLOCKS = 5
CONFIDENT = 0.7


class Failure(Data):  # type: ignore[misc]
    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        steps = {"candidates": self.num_nodes, "focus": len(self.base)}
        return steps[key] if key in steps else super().__inc__(key, value, *args, **kwargs)


def failure(graph: dict[str, Any], augmented: bool = False) -> Failure:
    nodes = graph["nodes"]
    dropped = set(map(tuple, graph["dropped"])) if augmented else set()
    pairs = torch.tensor([edge for edge in graph["edges"] if tuple(edge) not in dropped]).T
    count, focus = len(nodes["kinds"]), len(nodes["focus"])
    edges, weights = gcn_norm(torch.cat([pairs, pairs.flip(0)], 1), num_nodes=count, add_self_loops=False)
    statements = torch.zeros(count, 3)
    statements[focus : focus + len(nodes["statement_inputs"])] = torch.tensor(nodes["statement_inputs"]).view(-1, 3)
    faulty = torch.zeros(len(nodes["base"]))
    faulty[graph["confirmed"]] = 1
    return Failure(
        num_nodes=count,
        kinds=torch.tensor(nodes["kinds"]),
        edge_index=edges,
        edge_weight=weights,
        statement_inputs=statements,
        candidate_inputs=torch.tensor(nodes["candidate_inputs"]).view(focus, -1),
        candidates=torch.arange(focus),
        focus=torch.tensor(nodes["focus"]),
        base=torch.tensor(nodes["base"]),
        faulty=faulty,
    )


def batch(failures: Sequence[Failure]) -> Batch:
    return Batch.from_data_list(list(failures), follow_batch=["base"])


class Spread(MessagePassing):  # type: ignore[misc]
    def forward(self, x: Tensor, graphs: Batch) -> Tensor:
        spread: Tensor = self.propagate(graphs.edge_index, x=x, weight=graphs.edge_weight)
        return spread

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight[:, None] * x_j


class Localizer(nn.Module):  # type: ignore[misc]
    def __init__(self, tensors: dict[str, list[float]], dropout: float) -> None:
        super().__init__()
        self.own = nn.ParameterDict({name: torch.tensor(values) for name, values in tensors.items()})
        self.spread, self.drop = Spread(), nn.Dropout(dropout)

    def dense(self, name: str, x: Tensor) -> Tensor:
        return torch.addmm(self.own[f"{name}_bias"], x, self.own[f"{name}_weight"].view(x.shape[1], -1))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, [WIDTH], self.own[f"{name}_weight"], self.own[f"{name}_bias"], 1e-6)

    def forward(self, graphs: Batch) -> Tensor:
        """A row of logits for each graph."""
        x = functional.embedding(graphs.kinds, self.own["kinds"].view(-1, WIDTH))
        x = x + self.dense("statement", graphs.statement_inputs)
        x = x.index_add(0, graphs.candidates, self.dense("candidate", graphs.candidate_inputs))
        for name in (f"block{block}" for block in range(BLOCKS)):
            state = self.dense(f"{name}_enter", self.norm(f"{name}_norm1", x))
            forget, admit, candidate = self.dense(f"{name}_gates", self.spread(state, graphs)).chunk(3, 1)
            memory = forget.sigmoid() * self.norm(f"{name}_norm2", state) + admit.sigmoid() * candidate.tanh()
            update = self.dense(f"{name}_leave", state + self.drop(memory))
            x = self.drop(self.norm(f"{name}_norm3", x + self.drop(update)))
        logits = graphs.base.index_add(0, graphs.focus, self.dense("head", x[graphs.candidates]).view(-1))
        rows: Tensor = to_dense_batch(logits, graphs.base_batch, fill_value=-1e9)[0]
        return rows


def two_means(values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Exactly, as whodunit does. scikit-learn's own start is random and slower, and ends elsewhere one time in ten."""
    ordered, counts = np.sort(values), np.arange(1, len(values))
    below = np.cumsum(ordered)[:-1]
    cut = 1 + np.argmax(below**2 / counts + (values.sum() - below) ** 2 / counts[::-1])
    return [ordered[:cut], ordered[cut:]]


def fitted(column: NDArray[np.float64], parts: list[NDArray[np.float64]]) -> GaussianMixture:
    return GaussianMixture(
        len(parts),
        covariance_type="spherical",
        weights_init=[len(part) / len(column) for part in parts],
        means_init=[[part.mean()] for part in parts],
        precisions_init=[1 / (part.var() + 1e-6) for part in parts],
    ).fit(column)


def pseudo_labels(shares: NDArray[np.float64], labeller: str) -> list[int]:
    least = CONFIDENT if labeller == "Confident" else 0.0
    if len(shares) < 3 or shares.max() < least:
        return []
    column = shares[:, None]
    one, two = fitted(column, [shares]), fitted(column, two_means(shares))
    if two.bic(column) >= one.bic(column):
        return []
    means, variances = two.means_.ravel(), two.covariances_.ravel()
    densities = -0.5 * ((column - means) ** 2 / variances + np.log(variances))
    low, high = means.argsort()
    chosen = (shares > means[low]) & (densities[:, high] > densities[:, low]) & (shares >= least)
    return [int(candidate) for candidate in np.flatnonzero(chosen)]


class Trainer:
    def __init__(self, exported: dict[str, Any], device: str, dropout: bool) -> None:
        self.settings = exported["settings"]
        self.network = Localizer(exported["tensors"], self.settings["dropout"] * dropout).to(device)
        # A rate of zero costs the same, and leaves it as many pseudo-labels to learn from as whodunit had.
        self.optimizer = torch.optim.Adam(self.network.parameters(), 0.0, weight_decay=self.settings["decay"])
        graphs = exported["graphs"]
        self.labelled = [failure(graph).to(device) for graph in graphs if graph["confirmed"]]
        self.unlabelled = [
            (failure(graph).to(device), failure(graph, augmented=True).to(device))
            for graph in graphs
            if not graph["confirmed"]
        ]

    def predict(self, failures: Sequence[Failure]) -> list[Tensor]:
        self.network.eval()
        with torch.no_grad():
            rows = self.network(batch(failures)).double().cpu()
        self.network.train()
        return [row[: len(own.base)] for row, own in zip(rows, failures, strict=True)]

    def guess(self, failures: Sequence[Failure]) -> list[list[int]]:
        return [pseudo_labels(row.softmax(0).numpy(), self.settings["labeller"]) for row in self.predict(failures)]

    def losses(self, labelled: Sequence[Failure], unlabelled: Sequence[tuple[Failure, Failure]]) -> Tensor:
        """Adds the gradient, and returns the labelled and the unlabelled loss."""
        guesses = self.guess([original for original, _ in unlabelled]) if unlabelled else []
        guessed = [(pair[1], chosen) for pair, chosen in zip(unlabelled, guesses, strict=True) if chosen]
        graphs = batch([*labelled, *(augmented for augmented, _ in guessed)])
        wanted = to_dense_batch(graphs.faulty, graphs.base_batch)[0]
        rows = [len(labelled) + row for row, (_, chosen) in enumerate(guessed) for _ in chosen]
        wanted[rows, [candidate for _, chosen in guessed for candidate in chosen]] = 1
        each = -(wanted * self.network(graphs).log_softmax(1)).sum(1)
        losses = torch.stack([each[: len(labelled)].sum(), each[len(labelled) :].sum()])
        (losses[0] + self.settings["weight"] * losses[1]).backward()
        return losses.detach()

    def epoch(self) -> float:
        """Trains for one epoch, in which the shorter set starts over, and returns its seconds."""
        began, size = time.perf_counter(), self.settings["batch"]
        sets: list[list[Any]] = [self.labelled, self.unlabelled]
        shuffled = [[own[position] for position in torch.randperm(len(own))] for own in sets]
        batches = [[own[first : first + size] for first in range(0, len(own), size)] or [[]] for own in shuffled]
        total = []
        for step in range(max(map(len, batches))):
            self.optimizer.zero_grad()
            total.append(self.losses(*(own[step % len(own)] for own in batches)))
            self.optimizer.step()
        if not math.isfinite(torch.stack(total).sum().item()):
            raise ArithmeticError("the loss is no longer a number")
        return time.perf_counter() - began
