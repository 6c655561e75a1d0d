"""From nodes to each entry's marginal distribution."""
