"""What the commands do: cases run to their records, calibration, the test of a sampler, and the plan of a study."""
