"""The conjugate models, whose posteriors have closed forms. docs/models.md lists them.

- One parameter: `beta`, `poisson`, `lifetimes`, `positive`, `normal`, `uniform` and `von_mises`. They build on
  `scalar` and, where the prior is a gamma or inverse gamma, on `gamma` and `gamma_law`.
- A mean and a spread: `normal_gamma`.
- Vectors and matrices: `dirichlet`, `wishart`, and `mvnormal` and `regression`, which build on `gaussian`.
"""
