"""Steps that change a flat vector of weights, and modifiers that wrap any step."""
