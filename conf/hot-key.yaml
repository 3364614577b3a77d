# Nine records in ten have the same key. Node a sends node b partial counts in place of the
# records. To see what that saves, run the job again with -D stages.total.combine=false.
name: hot-key
nodes:
  - {name: a, device: memif}
  - {name: b, device: memif}
stages:
  - {name: make, op: generate, nodes: [a], records: 200_000_000, keys: 1_000_000, skew: 0.9}
  - {name: total, op: count, nodes: [b], from: make, parallelism: 4}
  - {name: drop, op: discard, nodes: [b], from: total}
