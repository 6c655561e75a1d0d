"""The posterior of a model, from its density alone. `docs/architecture.md` follows one model through it."""
