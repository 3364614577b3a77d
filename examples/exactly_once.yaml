# Start one process for each node, and kill either whenever you like. The stage "slow" makes the
# job last long enough for that.
name: exactly-once
nodes:
  - {name: a, address: "127.0.0.1:7410", device: kernel}
  - {name: b, address: "127.0.0.1:7420", device: kernel}
stages:
  - {name: numbers, op: from-program, nodes: [a]}
  - {name: slow, op: throttle, nodes: [a], from: numbers, delay: 2us}
  - {name: file, op: to-program, nodes: [b], from: slow}
settings:
  checkpoint.interval: 50ms
  checkpoint.dir: checkpoints
