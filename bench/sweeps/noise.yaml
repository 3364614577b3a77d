# A setting that cannot matter. The spread of the runs is this machine's noise.
mode: exchange
fixed:
  --seconds: 0.4
matrix:
  network.recovery-timeout: [10min, 20min]
