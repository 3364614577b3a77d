# Nine records in ten have the same key. Node a counts them before they cross to node b; to see
# what that saves, run it again with -D stages.total.combine=false.
name: hot-key
nodes:
  - {name: a, device: memif}
  - {name: b, device: memif}
stages:
  - {name: make, op: generate, nodes: [a], records: 200_000_000, keys: 1_000_000, skew: 0.9}
  - {name: total, op: count, nodes: [b], from: make, parallelism: 4}
  - {name: drop, op: discard, nodes: [b], from: total}
