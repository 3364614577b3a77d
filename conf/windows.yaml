# Counts an endless stream by key, and commits each second's totals to the folder "counts". Kill it
# and run it again: no record is lost or counted twice, and no window is written again.
name: windows
stages:
  - {name: make, op: generate, keys: 10, rate: 1_000_000}
  - {name: total, op: count, from: make, window: 1s}
  - {name: write, op: write-file, from: total, path: counts}
settings:
  checkpoint.interval: 1s
  checkpoint.dir: checkpoints
