# The job that numa.yaml and rfc2544.yaml run on. Put in your hosts' names and NICs.
name: lab
nodes:
  - {name: a, address: 198.18.0.1/24, device: "0000:3b:00.0", workers: 2}
  - {name: b, address: 198.18.0.2/24, device: "0000:3b:00.0", workers: 2}
settings:
  security.trusted-network: true
