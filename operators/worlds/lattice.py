"""The worlds of one window, merged wherever their detectors reach equal states.

Each input event adds a layer of edges from the states before it to the states after it, and a
world is a path. Every edge is kept, not only the best into each state: fixing an old choice
can drop the best path and leave the second best, and merging must change no result.

Everything here is immutable plain data, so a copy is free and a snapshot holds no class.
"""

from collections.abc import Hashable, Sequence
from math import exp

from operators.worlds.hierarchy import COST_UNIT, Branch, Facts, States

Rank = tuple[int, tuple[int, ...]]
"""A path's cost and its edge in each uncertain layer. The least is the best."""
Tip = tuple[Rank, int, States, float]
"""A merged world: its best path, its node, its states, and the summed score of all its paths."""
Edge = tuple[int, int, int, int, Facts]
"""Source node, its number among the source's edges, target node, cost and outputs."""
Layer = tuple[float, bool, int, tuple[Edge, ...], tuple[tuple[int, int, float], ...]]
"""Time, whether any world split, the number of target nodes, the edges, and for each edge
its source, its target and its share of the target's summed score."""
Chances = dict[tuple[str, Hashable], float]

_TINY = 1e-300  # A world may become very unlikely, but only a weight of 0 makes it impossible.


def grow(
    tips: Sequence[Tip], branches: Sequence[Branch], time: float, outputs: frozenset[str], cap: int
) -> tuple[Layer, tuple[Tip, ...]]:
    """Merge the branches of the tips into a layer and at most `cap` new tips."""
    uncertain = len({branch[0] for branch in branches}) < len(branches)
    least = min([branch[2] for branch in branches])
    nodes: dict[States, int] = {}
    ranks: list[Rank] = []
    masses: list[float] = []
    edges: list[Edge] = []
    flows: list[float] = []
    previous = number = -1
    for source, states, cost, facts in branches:
        number = number + 1 if source == previous else 0
        previous = source
        (before, path), node, _, mass = tips[source]
        rank = before + cost, (*path, number) if uncertain else path
        flow = mass * exp((least - cost) / COST_UNIT) + _TINY
        target = nodes.setdefault(states, len(ranks))
        if target == len(ranks):
            ranks.append(rank)
            masses.append(flow)
        else:
            masses[target] += flow
            if rank < ranks[target]:
                ranks[target] = rank
        if len(facts) != 1 or facts[0][0] not in outputs:
            facts = tuple([fact for fact in facts if fact[0] in outputs])
        edges.append((node, number, target, cost, facts))
        flows.append(flow)
    total = sum(masses)
    grown = [(ranks[node], node, states, masses[node] / total) for states, node in nodes.items()]
    if len(grown) > cap:
        grown = sorted(grown)[:cap]
        kept = {tip[1] for tip in grown}
        flows = [flow for edge, flow in zip(edges, flows, strict=True) if edge[2] in kept]
        edges = [edge for edge in edges if edge[2] in kept]
    shares = [(e[0], e[2], flow / masses[e[2]]) for e, flow in zip(edges, flows, strict=True)]
    return (time, uncertain, len(nodes), tuple(edges), tuple(shares)), tuple(grown)


def chances(layers: Sequence[Layer], tips: Sequence[Tip], count: int) -> list[Chances]:
    """Return the probability of every output of the first `count` layers, given the tips.

    A dropped world that had merged into a kept one still counts. Leaving it out would make each
    output look as sure as if all earlier choices had been observed rather than guessed.
    """
    total = sum([tip[3] for tip in tips])
    after = [0.0] * layers[-1][2]
    for _, node, _, mass in tips:
        after[node] = mass / total
    found: list[Chances] = []
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        if index < count:
            chance: Chances = {}
            for edge, (_, target, share) in zip(layer[3], layer[4], strict=True):
                for fact in dict.fromkeys(edge[4]):
                    chance[fact] = chance.get(fact, 0.0) + share * after[target]
            found.append(chance)
        if index:
            before = [0.0] * layers[index - 1][2]
            for source, target, share in layer[4]:
                before[source] += share * after[target]
            after = before
    return found[::-1]


def reachable(root: int, layers: Sequence[Layer], tips: Sequence[Tip]) -> tuple[Tip, ...]:
    """Return the tips that have a path from `root`, each with the best such path."""
    ranks: dict[int, Rank] = {root: (0, ())}
    for _, uncertain, _, edges, _ in layers:
        following: dict[int, Rank] = {}
        for source, number, target, cost, _ in edges:
            if source in ranks:
                before, path = ranks[source]
                rank = before + cost, (*path, number) if uncertain else path
                if target not in following or rank < following[target]:
                    following[target] = rank
        ranks = following
    return tuple(
        (ranks[node], node, states, mass) for _, node, states, mass in tips if node in ranks
    )


def held(root: int, layers: Sequence[Layer], tips: Sequence[Tip]) -> list[list[Edge]]:
    """Return each layer's edges that lie on a path from `root` to a tip."""
    found: list[list[Edge]] = []
    nodes = {root}
    for layer in layers:
        found.append([edge for edge in layer[3] if edge[0] in nodes])
        nodes = {edge[2] for edge in found[-1]}
    nodes = {tip[1] for tip in tips}
    for edges in reversed(found):
        edges[:] = [edge for edge in edges if edge[2] in nodes]
        nodes = {edge[0] for edge in edges}
    return found
