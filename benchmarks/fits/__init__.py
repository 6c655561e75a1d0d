"""Studies of what a fit is told: with no reference, by the audit, and in a calibration."""
