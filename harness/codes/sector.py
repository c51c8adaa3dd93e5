"""The detectors of the type that protects the observables, found from the error model alone."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from harness.codes.faults import Faults, Symptom


def components(links: list[tuple[int, int]], nodes: int) -> NDArray[np.int32]:
    """A number for each node, which is the same for those that a chain of links joins."""
    graph = coo_matrix((np.ones(len(links)), np.array(links, int).reshape(-1, 2).T), (nodes, nodes))
    part: NDArray[np.int32] = connected_components(graph, directed=False)[1]
    return part


def connected_to_observables(symptoms: Iterable[Symptom], detectors: int) -> NDArray[np.bool_]:
    """The detectors from which a chain of these symptoms leads to an observable."""
    ends = [(min(symptom[0], detectors), min(target, detectors)) for symptom in symptoms for target in symptom[1:]]
    part = components(ends, detectors + 1)
    connected: NDArray[np.bool_] = part[:detectors] == part[detectors]
    return connected


def sector(faults: Faults) -> NDArray[np.bool_]:
    """In a CSS memory, a fault that fires both types of detector is an X fault and a Z fault together.

    So the faults that are not two others side by side each stay within one type.
    """
    symptoms = [symptom for _, symptom in faults]
    masks = [sum(1 << target for target in symptom) for symptom in symptoms]
    known, starting_at = set(masks), defaultdict(list)
    for symptom, mask in zip(symptoms, masks, strict=True):
        starting_at[symptom[0]].append(mask)
    simple = (
        symptom
        for symptom, mask in zip(symptoms, masks, strict=True)
        if not any(part & mask == part and part ^ mask in known for part in starting_at[symptom[0]])
    )
    return connected_to_observables(simple, faults.detectors)
