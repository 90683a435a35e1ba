"""Reading results: loading, statistics and plots. Nothing here imports TensorFlow or a run's code."""
