"""The paper's training: WGAN with gradient penalty, from random weights."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.fit.likelihood.learner import Learner, held_out_loss
from sdv_causal.scm.fit.likelihood.stack import make_stacks
from sdv_causal.scm.fit.monitor import Monitor, require_finite
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.fit.wgan.critic import Critic
from sdv_causal.scm.fit.wgan.relaxed import draw_features
from sdv_causal.scm.mechanism.mechanism import Mechanism

_BATCH_SIZE = 500
_RATE = 2e-3
_CRITIC_STEPS = 3
_MAX_STEPS = 6000
_CHECK_EVERY = 50
_PATIENCE = 12


def train_adversarially(
    mechanisms: Sequence[Mechanism],
    examples: Examples,
    in_graph: set[int],
    settings: Settings,
    monitor: Monitor,
    generator: torch.Generator,
) -> None:
    """Train the graph's mechanisms, and then the other columns' with those frozen."""
    causal = [mechanism for mechanism in mechanisms if mechanism.child in in_graph]
    others = [mechanism for mechanism in mechanisms if mechanism.child not in in_graph]
    phases = [('causal', causal, causal), ('conditional', others, mechanisms)]
    for name, own, seen in (phase for phase in phases if phase[1]):
        trained = [mechanism for mechanism in own if mechanism.weights is not None]
        with monitor.share_of_time(len(own) / len(mechanisms) if own is causal else 1):
            _Game(seen, examples, settings, generator).play(trained, monitor, name)


class _Game:
    """A critic that sees the columns of ``mechanisms``, and real cells for any other parents."""

    def __init__(
        self,
        mechanisms: Sequence[Mechanism],
        examples: Examples,
        settings: Settings,
        generator: torch.Generator,
    ) -> None:
        self._mechanisms, self._examples = mechanisms, examples
        self._settings, self._generator = settings, generator
        self._batch_size = min(settings.batch_size or _BATCH_SIZE, examples.num_training)
        drawn = [mechanism.child for mechanism in mechanisms]
        self._given = sorted({p for each in mechanisms for p in each.parents}.difference(drawn))
        self._columns = [*drawn, *self._given]
        indices = examples.feature_indices(self._columns)
        self._seen = torch.tensor(indices, device=generator.device)
        self._critic = Critic(len(indices), settings, generator)
        self._batches_used = 0

    def play(self, trained: Sequence[Mechanism], monitor: Monitor, part: str) -> None:
        """Train these mechanisms for the set epochs, or until held-out rows stop gaining."""
        epochs, decay = self._settings.epochs, self._settings.generator_decay or 0.0
        per_epoch = math.ceil(self._examples.num_training / self._batch_size)
        steps = epochs * per_epoch if epochs else _MAX_STEPS
        learners = [Learner(s, decay, (0.5, 0.9)) for s in make_stacks(trained, self._examples)]
        recent, best, stale = [], math.inf, 0
        for step in monitor.track(range(steps), f'Adversarial training, {part} part'):
            recent.append(self._step(learners, step, steps))
            is_last = step + 1 == steps or monitor.seconds_left <= 0
            if is_last or (step + 1) % _CHECK_EVERY == 0:
                for learner in learners:
                    learner.check()
                loss = held_out_loss(learners)
                best, stale = (
                    (loss, 0) if loss < best - 1e-3 * len(trained) ** 0.5 else (best, stale + 1)
                )
                is_last |= not epochs and stale >= _PATIENCE
            if is_last or (step + 1) % per_epoch == 0:
                own, critics = torch.stack(recent).mean(0).tolist()
                require_finite(own + critics)
                monitor.record(f'adversarial ({part})', own, critics, held_out_loss(learners))
                recent = []
            if is_last:
                break
        for learner in learners:
            learner.retire()

    def _step(self, learners: Sequence[Learner], step: int, steps: int) -> Tensor:
        live = {
            mechanism.child: replace(mechanism, weights=weights)
            for stack in (learner.stack for learner in learners)
            for mechanism, weights in zip(
                stack.mechanisms, stack.unstack(stack.weights), strict=True
            )
        }
        mechanisms = [live.get(mechanism.child, mechanism) for mechanism in self._mechanisms]
        critic_steps, size = self._settings.discriminator_steps or _CRITIC_STEPS, self._batch_size
        fake = self._draw(mechanisms, size)
        batches = [fake.detach()]
        if critic_steps > 1:
            with torch.no_grad():
                more = self._draw(mechanisms, size * critic_steps)
            batches = list(more.split(size, dim=1))
        critic_loss = torch.stack([self._update_critic(batch) for batch in batches]).mean()

        loss = -self._critic.score(fake).mean()
        if learners:
            loss.backward(inputs=[learner.stack.weights for learner in learners])
        rate = (self._settings.generator_lr or _RATE) * (1 - step / steps)
        for learner in learners:
            learner.step(rate, averaging=max(5 / (step + 10), 0.01))
        return torch.stack([loss.detach(), critic_loss])

    def _draw(self, mechanisms: Sequence[Mechanism], size: int) -> Tensor:
        index = (noise.uniform(self._generator, size) * self._examples.num_training).long()
        rows = self._examples.rows.take(index, self._given)
        draw_features(rows, mechanisms, self._generator)
        return rows.inputs(self._columns)

    def _update_critic(self, fake: Tensor) -> Tensor:
        self._batches_used += 1
        batch = self._examples.batch(self._batches_used, self._batch_size)
        real = self._examples.features[:, batch].index_select(0, self._seen)
        return self._critic.update(real, fake)
