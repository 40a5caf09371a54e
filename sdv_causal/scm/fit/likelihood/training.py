"""Training by likelihood: with real parents as inputs, all mechanisms learn at once."""

import math
from collections.abc import Sequence

import torch

from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.fit.likelihood.learner import Learner, held_out_loss
from sdv_causal.scm.fit.likelihood.rare_rows import deal_rare_rows
from sdv_causal.scm.fit.likelihood.stack import make_stacks
from sdv_causal.scm.fit.monitor import Monitor, require_finite
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.mechanism.mechanism import Mechanism

_BATCH_SIZES = (32, 256, 384)  # the least, the usual and the most
_BATCHES_PER_EPOCH = 10  # Small tables learn better from many noisy steps than from few exact ones.
_RATE = 1e-2
_DECAY = 0.05
_BETAS = (0.9, 0.99)
_WARM_UP_STEPS = 10
_PASSES = 8
_MIN_STEPS = 600
_MAX_TURNS = 600_000  # of a row in a batch
_PATIENCE = 4
_LARGE_PATIENCE = 12  # A large table goes on giving, in rows that the held-out ones seldom show.


def train_by_likelihood(
    mechanisms: Sequence[Mechanism],
    examples: Examples,
    settings: Settings,
    epochs: int | None,
    monitor: Monitor,
    generator: torch.Generator,
) -> None:
    """Train for ``epochs`` or, without them, until each mechanism stops gaining."""
    size = examples.num_training
    turns = min(_PASSES * size, _MAX_TURNS)
    # Half of a step's cost is fixed, so more rows first fill the batches and then add steps.
    fitting = min(max(turns // _MIN_STEPS, _BATCH_SIZES[1]), _BATCH_SIZES[2])
    batch_size = settings.batch_size or min(
        max(size // _BATCHES_PER_EPOCH, _BATCH_SIZES[0]), fitting
    )
    per_epoch = math.ceil(size / batch_size)
    steps = epochs * per_epoch if epochs else max(turns // fitting, _MIN_STEPS)
    is_large = _PASSES * size > _MAX_TURNS
    rare_rows = deal_rare_rows(examples, steps, generator) if is_large else iter(())
    check_every = min(max(2 * per_epoch, 8), 40)
    decay = _DECAY if settings.generator_decay is None else settings.generator_decay
    learners = [Learner(stack, decay, _BETAS) for stack in make_stacks(mechanisms, examples)]
    seconds = max(monitor.seconds_left, 1e-9)
    epoch_losses = []

    for step in monitor.track(range(steps), 'Likelihood training'):
        active = [learner for learner in learners if learner.stack.mechanisms]
        time_used = 1 - monitor.seconds_left / seconds if math.isfinite(seconds) else 0
        progress = min(max(step / steps, time_used), 1)
        rate = (settings.generator_lr or _RATE) * min(
            (step + 1) / _WARM_UP_STEPS, 1, 2 - 2 * progress
        )
        batch, rare = examples.batch(step, batch_size), next(rare_rows, None)
        loss = torch.tensor(sum((learner.retired_loss for learner in learners), 0.0))
        for learner in active:
            stack_loss = learner.stack.training_loss(batch, rare)
            stack_loss.backward()
            learner.step(rate, averaging=max(5 / (step + 5), 0.02))
            loss = loss + stack_loss.detach()
        epoch_losses.append(loss)

        is_last = step + 1 == steps or progress == 1 or not (active or epochs)
        if is_last or (step + 1) % check_every == 0:
            for learner in active:
                stale = learner.check()
                if not epochs:
                    learner.retire(stale >= (_LARGE_PATIENCE if is_large else _PATIENCE))
        if is_last or (step + 1) % per_epoch == 0:
            mean_loss = require_finite(float(torch.stack(epoch_losses).mean()))
            monitor.record('likelihood', mean_loss, math.nan, held_out_loss(learners))
            epoch_losses = []
        if is_last:
            break

    for learner in learners:
        learner.retire()
    unchanged = {child for learner in learners for child in learner.unchanged}
    for mechanism in mechanisms:
        if mechanism.child in unchanged:
            mechanism.drop_network()
