"""What a collector hands to an agent."""

from typing import Any, NamedTuple

GOING, TERMINATED, TRUNCATED = 0, 1, 2
ENDINGS = {TERMINATED: "terminated", TRUNCATED: "truncated"}


class Segment(NamedTuple):
    """One cycle's steps. Every array starts with the axes `[time, env]`."""

    observations: dict[str, Any]
    """By the names of `Layout.inputs`, so masks are among them."""
    carry: Any
    """The recurrent state from before each step, which has width 0 without recurrent layers."""
    actions: dict[str, Any]
    """By the names of `Layout.samples`."""
    rewards: Any
    ended: Any
    """GOING, TERMINATED or TRUNCATED."""
    next_observations: dict[str, Any]
    """At an episode's end this is its true final observation, not the first of the next episode."""


class Window(NamedTuple):
    """Sequences of consecutive steps, as a network learns from them. They have length 1 without recurrence."""

    observations: dict[str, Any]
    """`[sequence, time, …]`"""
    carry: Any
    """`[sequence, width]`, from before the first step."""
    starts: Any
    """`[sequence, time]`: the carry is zeroed before these steps."""
