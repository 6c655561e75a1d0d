"""The samplers. Each is a function `run(target, plan) -> Chains` in a file of its own, with a row in `registry`."""
