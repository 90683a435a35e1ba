"""Networks, heads, and the actor that runs them without TensorFlow."""
