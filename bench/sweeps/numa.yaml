# What it costs to put workers and pools far from the NIC. Needs two NUMA nodes on each host.
job: two-hosts.yaml
mode: exchange
matrix:
  placement.workers: [near, far]
  placement.rx-pool: [near, far]
  placement.tx-pool: [near, far]
