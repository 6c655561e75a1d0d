"""Adaptive importance sampling, for posteriors that no quadrature can reach."""
