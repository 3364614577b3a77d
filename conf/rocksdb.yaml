# Counts ten million keys, whose state is several times the memory that it is given.
name: rocksdb-example
stages:
  - {name: make, op: generate, records: 10_000_000, keys: 10_000_000, record-size: 16}
  - {name: total, op: count, from: make, parallelism: 2}
  - {name: drop, op: discard, from: total}
settings:
  state.backend: rocksdb
  state.memory: 32 MiB
  checkpoint.interval: 5s
  checkpoint.dir: checkpoints
