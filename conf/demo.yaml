# Two nodes on this machine, joined by shared memory (memif). One makes records and hashes them into
# eight channels; the other checks that each arrives once, in order and unchanged.
name: demo
nodes:
  - {name: a, device: memif}
  - {name: b, device: memif}
stages:
  - {name: make, op: generate, nodes: [a], records: 200_000_000, record-size: 100}
  - {name: check, op: verify, nodes: [b], from: make, exchange: hash, parallelism: 8}
