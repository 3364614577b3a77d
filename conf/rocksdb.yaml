# Counts 4.5 million keys. Their state is several times larger than state.memory, so most of it is
# kept on disk.
name: rocksdb-example
stages:
  - {name: make, op: generate, records: 4_500_000, keys: 4_500_000, record-size: 16}
  - {name: total, op: count, from: make, parallelism: 2}
  - {name: drop, op: discard, from: total}
settings:
  state.backend: rocksdb
  state.memory: 32 MiB
  checkpoint.interval: 5s
  checkpoint.dir: checkpoints
