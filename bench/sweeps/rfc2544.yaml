# The highest rate without loss at each of RFC 2544's frame sizes. The standard's trials last 60 s.
job: two-hosts.yaml
mode: raw
metric: wire_gbps
repeats: 3
fixed:
  --search: true
  --both-ways: true
  --seconds: 5
  --settle: 2
matrix:
  --frame-size: [64, 128, 256, 512, 1024, 1280, 1518, imix]
