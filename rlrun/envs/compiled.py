"""Twins of Gymnasium's classic control environments, in TensorFlow, so that collecting can be compiled.

A twin is pure, batched over N environments, and in float32. Time limits and resets are the collector's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import tensorflow as tf

type Step = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


@dataclass(frozen=True)
class Twin(ABC):
    """An environment's dynamics. Its fields are the keyword arguments that it shares with Gymnasium's."""

    noise_size: ClassVar[int]

    @abstractmethod
    def start(self, uniforms: tf.Tensor) -> tf.Tensor:
        """Start states `[N, S]`, from numbers `[N, noise_size]` between 0 and 1."""

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        """Observations `[N, D]`."""
        return state

    @abstractmethod
    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        """The next state, `reward[N]` and `terminated[N]`.

        `action` is int32 `[N]`, or float32 `[N, 1]` within the bounds.
        """


@dataclass(frozen=True)
class CartPole(Twin):
    """A pole hinged on a cart (Barto, Sutton and Anderson, 1983): position, velocity, angle, spin."""

    sutton_barto_reward: bool = False
    noise_size = 4

    def start(self, uniforms: tf.Tensor) -> tf.Tensor:
        return 0.1 * uniforms - 0.05

    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        gravity, pole_mass, total_mass, half_length, seconds = 9.8, 0.1, 1.1, 0.5, 0.02
        position, velocity, angle, spin = tf.unstack(state, axis=1)
        sin, cos = tf.sin(angle), tf.cos(angle)
        force = 20.0 * tf.cast(action, tf.float32) - 10.0
        push = (force + pole_mass * half_length * tf.square(spin) * sin) / total_mass
        inertia = half_length * (4 / 3 - pole_mass / total_mass * tf.square(cos))
        spin_rate = (gravity * sin - push * cos) / inertia
        acceleration = push - pole_mass * half_length / total_mass * spin_rate * cos

        position, velocity = position + seconds * velocity, velocity + seconds * acceleration
        angle, spin = angle + seconds * spin, spin + seconds * spin_rate
        terminated = (tf.abs(position) > 2.4) | (tf.abs(angle) > math.radians(12))
        reward = tf.where(terminated, -1.0, 0.0) if self.sutton_barto_reward else tf.ones_like(position)
        return tf.stack([position, velocity, angle, spin], axis=1), reward, terminated


@dataclass(frozen=True)
class Acrobot(Twin):
    """Two links with a motor at the elbow (Sutton, 1996): the angles of shoulder and elbow, their spins."""

    noise_size = 4

    def start(self, uniforms: tf.Tensor) -> tf.Tensor:
        return 0.2 * uniforms - 0.1

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        shoulder, elbow, *spins = tf.unstack(state, axis=1)
        return tf.stack([tf.cos(shoulder), tf.sin(shoulder), tf.cos(elbow), tf.sin(elbow), *spins], axis=1)

    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        seconds, torque = 0.2, tf.cast(action, tf.float32) - 1.0
        # One step of fourth-order Runge–Kutta.
        first = self._rates(state, torque)
        second = self._rates(state + seconds / 2 * first, torque)
        third = self._rates(state + seconds / 2 * second, torque)
        fourth = self._rates(state + seconds * third, torque)
        state += seconds / 6 * (first + 2.0 * (second + third) + fourth)

        shoulder, elbow, shoulder_spin, elbow_spin = tf.unstack(state, axis=1)
        terminated = tf.cos(shoulder) + tf.cos(shoulder + elbow) < -1.0
        spins = _limit(shoulder_spin, 4 * math.pi), _limit(elbow_spin, 9 * math.pi)
        state = tf.stack([_wrap(shoulder), _wrap(elbow), *spins], axis=1)
        return state, tf.where(terminated, 0.0, -1.0), terminated

    @staticmethod
    def _rates(state: tf.Tensor, torque: tf.Tensor) -> tf.Tensor:
        """Solve M·acceleration = forces, for links of unit mass, length and moment of inertia."""
        gravity = 9.8
        shoulder, elbow, shoulder_spin, elbow_spin = tf.unstack(state, axis=1)
        cos, half_sin = tf.cos(elbow), 0.5 * tf.sin(elbow)
        shoulder_inertia, coupling, elbow_inertia = 3.5 + cos, 1.25 + 0.5 * cos, 1.25
        outer_weight = 0.5 * gravity * tf.sin(shoulder + elbow)
        weight = 1.5 * gravity * tf.sin(shoulder) + outer_weight
        on_shoulder = half_sin * elbow_spin * (elbow_spin + 2.0 * shoulder_spin) - weight
        on_elbow = torque - half_sin * tf.square(shoulder_spin) - outer_weight
        determinant = shoulder_inertia * elbow_inertia - tf.square(coupling)
        shoulder_rate = (elbow_inertia * on_shoulder - coupling * on_elbow) / determinant
        elbow_rate = (shoulder_inertia * on_elbow - coupling * on_shoulder) / determinant
        return tf.stack([shoulder_spin, elbow_spin, shoulder_rate, elbow_rate], axis=1)


@dataclass(frozen=True)
class MountainCar(Twin):
    """A weak car in a valley (Moore, 1990): position, velocity."""

    goal_velocity: float = 0.0
    noise_size = 1

    def start(self, uniforms: tf.Tensor) -> tf.Tensor:
        return uniforms * [0.2, 0.0] + [-0.6, 0.0]

    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        thrust = 0.001 * (tf.cast(action, tf.float32) - 1.0)
        state, terminated = self._drive(state, thrust, goal=0.5)
        return state, -tf.ones_like(thrust), terminated

    def _drive(self, state: tf.Tensor, thrust: tf.Tensor, goal: float) -> tuple[tf.Tensor, tf.Tensor]:
        left_wall, right_wall = -1.2, 0.6
        position, velocity = tf.unstack(state, axis=1)
        velocity = _limit(velocity + (thrust - 0.0025 * tf.cos(3.0 * position)), 0.07)
        position = tf.clip_by_value(position + velocity, left_wall, right_wall)
        velocity = tf.where(position <= left_wall, tf.maximum(velocity, 0.0), velocity)
        terminated = (position >= goal) & (velocity >= float(self.goal_velocity))
        return tf.stack([position, velocity], axis=1), terminated


@dataclass(frozen=True)
class MountainCarContinuous(MountainCar):
    """The same car with a throttle, which costs its square."""

    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        throttle = action[:, 0]
        state, terminated = self._drive(state, 0.0015 * throttle, goal=0.45)
        return state, tf.where(terminated, 100.0, 0.0) - 0.1 * tf.square(throttle), terminated


@dataclass(frozen=True)
class Pendulum(Twin):
    """A rod of unit mass and length to swing up: its angle from upright, within ±π, and its spin."""

    g: float = 10.0
    noise_size = 2

    def start(self, uniforms: tf.Tensor) -> tf.Tensor:
        return (2.0 * uniforms - 1.0) * [math.pi, 1.0]

    def observe(self, state: tf.Tensor) -> tf.Tensor:
        angle, spin = tf.unstack(state, axis=1)
        return tf.stack([tf.cos(angle), tf.sin(angle), spin], axis=1)

    def step(self, state: tf.Tensor, action: tf.Tensor) -> Step:
        seconds, torque = 0.05, action[:, 0]
        angle, spin = tf.unstack(state, axis=1)
        cost = tf.square(angle) + 0.1 * tf.square(spin) + 0.001 * tf.square(torque)
        spin = _limit(spin + seconds * (1.5 * self.g * tf.sin(angle) + 3.0 * torque), 8.0)
        return tf.stack([_wrap(angle + seconds * spin), spin], axis=1), -cost, tf.zeros_like(cost, tf.bool)


_TWINS: dict[str, type[Twin]] = {
    "Acrobot-v1": Acrobot,
    "CartPole-v0": CartPole,
    "CartPole-v1": CartPole,
    "MountainCar-v0": MountainCar,
    "MountainCarContinuous-v0": MountainCarContinuous,
    "Pendulum-v1": Pendulum,
}


def find_twin(env_id: str, kwargs: Mapping[str, Any]) -> Twin | None:
    """The twin of `gymnasium.make(env_id, **kwargs)`, if there is one that implements every argument."""
    if (twin := _TWINS.get(env_id)) is None:
        return None
    names = {field.name for field in fields(twin)}
    known = all(name in names and isinstance(value, int | float) for name, value in kwargs.items())
    return twin(**kwargs) if known else None


def _limit(values: tf.Tensor, size: float) -> tf.Tensor:
    return tf.clip_by_value(values, -size, size)


def _wrap(angle: tf.Tensor) -> tf.Tensor:
    """The same direction within ±π. Unlike a remainder, this leaves a small angle all its precision."""
    return angle - 2 * math.pi * tf.floor(angle / (2 * math.pi) + 0.5)
