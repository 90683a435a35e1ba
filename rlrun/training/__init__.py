"""The one training loop, with its collectors, evaluation, checkpoints and export."""
