# What hugepages do for the round trip, over memif. Needs free 2 MiB pages.
mode: latency
metric: p99_us
fixed:
  --load: 50%
matrix:
  placement.page-size: [4 KiB, 2 MiB]
