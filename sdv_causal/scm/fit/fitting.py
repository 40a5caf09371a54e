"""From a frame and its graph to a trained model."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import People
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.numerics import noise
from sdv_causal.numerics.network import initial_weights
from sdv_causal.scm.fit.correct.calibration import calibrate
from sdv_causal.scm.fit.correct.refinement import correct_by_trees
from sdv_causal.scm.fit.examples import Examples, keep_readable
from sdv_causal.scm.fit.likelihood.training import train_by_likelihood
from sdv_causal.scm.fit.main_effects.matching import match_main_effects
from sdv_causal.scm.fit.monitor import Monitor
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.fit.stand_ins import choose_stand_ins
from sdv_causal.scm.fit.start.exclusive import Group, find_exclusive_groups
from sdv_causal.scm.fit.start.starting import Targets, start_mechanisms
from sdv_causal.scm.fit.structure import Family, complete_structure
from sdv_causal.scm.fit.training_rows import encode_table, protect
from sdv_causal.scm.fit.wgan.adversarial import train_adversarially
from sdv_causal.scm.mechanism.calendar import find_cycles
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel, choose_device
from sdv_causal.scm.rows import Rows

_HIDDEN = (32, 32)


def fit_model(
    frame: pd.DataFrame,
    specs: Mapping[str, ColumnSpec],
    parents: Mapping[str, Sequence[str]],
    settings: Settings,
    seed: int | None = None,
    linked: Sequence[Sequence[str]] = (),
    inputs: Collection[str] = (),
    people: People | None = None,
) -> CausalModel:
    """Fit a mechanism for each column in ``specs``.

    Args:
        frame: Numbers, with dates as numbers, and categories.
        specs: How to treat each column.
        parents: The graph. Every column that it leaves out is given the columns before it.
        settings: How to train.
        seed: Fixes the model and its sample stream. Without one, both are new each time.
        linked: Groups of columns that must see each other whatever the graph says.
        inputs: Roots of the graph that the caller always gives, so that they need no modes.
        people: The rows' subjects, and how many must share a value. By default nothing is withheld.
    """
    monitor = Monitor(settings)
    device = choose_device(settings.enable_gpu)
    seed = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    generator = noise.make_generator(device, seed)

    if not specs:
        return CausalModel(TableEncoder([], [], {}), [], seed)
    table = encode_table(frame, specs, people or People(), monitor, generator)
    find_cycles(table.parts[-1].rows)
    position = {name: index for index, name in enumerate(specs)}
    declared = {position[c]: [position[p] for p in found] for c, found in parents.items()}
    groups = [[position[name] for name in group] for group in linked]
    given = {index for name, index in position.items() if name in inputs}
    size_column = table.encoder.size_column
    exclusive = (
        [] if settings.training == 'adversarial' else find_exclusive_groups(table.parts[-1].rows)
    )
    groups += [list(each.members) for each in exclusive if declared.keys().isdisjoint(each.members)]
    structure = complete_structure(table.parts[-1].rows, declared, groups, table.fixed, size_column)

    mechanisms: dict[int, Mechanism] = {}
    while table.parts:  # each is let go as soon as training has what it needs
        rows, children, num_held_out = table.parts.pop(0)
        families = {child: family for child, family in structure.items() if child in children}
        started, targets = _start(rows, families, given, exclusive, settings, monitor, generator)
        protect(rows)
        rows, targets = keep_readable(rows, targets, num_held_out)
        examples = Examples(rows, targets, num_held_out)
        mechanisms |= {mechanism.child: mechanism for mechanism in started}
        with monitor.share_of_time(1 / (1 + len(table.parts))):
            _train(started, examples, set(declared), settings, monitor, generator)
        if settings.training != 'adversarial':
            own = noise.make_generator(device, seed, 0, 0, 1)  # however long training took
            learnt = [mechanism for mechanism in started if mechanism.child not in given]
            match_main_effects(learnt, examples, families, set(declared), monitor, own)
    table.encoder.withhold_levels(table.num_kept)
    ordered = [mechanisms[child] for child in structure]
    model = CausalModel(table.encoder, ordered, seed, history=monitor.history, fixed=table.fixed)
    choose_stand_ins(model, examples.view(slice(None)))
    return model


def _start(
    rows: Rows,
    structure: Mapping[int, Family],
    given: Collection[int],
    exclusive: Sequence[Group],
    settings: Settings,
    monitor: Monitor,
    generator: torch.Generator,
) -> tuple[list[Mechanism], dict[int, Targets]]:
    """Return the mechanisms in order, with a network for each that has something left to learn."""
    informed = settings.training != 'adversarial'
    starts = start_mechanisms(rows, structure, given, exclusive, generator, informed)
    started = list(monitor.track(starts, 'Starting mechanisms', len(structure)))[::-1]
    for mechanism, targets in started:
        is_learnt = not informed or (mechanism.parents and mechanism.table is None)
        if is_learnt and not targets.is_settled:
            outputs, width = mechanism.prior.shape
            hidden, count = settings.generator_dim or _HIDDEN, len(mechanism.parents)
            mechanism.weights = initial_weights(width, hidden, outputs, count, generator)
        else:
            mechanism.drop_network()
    return [mechanism for mechanism, _ in started], {m.child: own for m, own in started}


def _train(
    mechanisms: list[Mechanism],
    examples: Examples,
    in_graph: set[int],
    settings: Settings,
    monitor: Monitor,
    generator: torch.Generator,
) -> None:
    if settings.training == 'adversarial':
        train_adversarially(mechanisms, examples, in_graph, settings, monitor, generator)
        return

    refines = settings.training == 'hybrid' and settings.epochs != 1
    epochs = settings.epochs and settings.epochs - refines
    networks = [mechanism for mechanism in mechanisms if mechanism.weights is not None]
    train_by_likelihood(networks, examples, settings, epochs, monitor, generator)
    for mechanism in monitor.track(mechanisms, 'Calibrating'):
        calibrate(mechanism, examples, generator)
    if refines and monitor.seconds_left > 0:
        correct_by_trees(mechanisms, examples, monitor, generator)
