# Copies a topic to another cluster, with its keys, tombstones, headers and timestamps. The target
# topic must exist. Consumers that read with isolation.level=read_committed see each message once.
name: mirror
stages:
  - {name: read, op: read-kafka, brokers: "localhost:9092", topic: sales, format: bytes}
  - name: write
    op: write-kafka
    from: read
    brokers: localhost:9093
    topic: sales
    # properties-file: target.properties   # for SASL and TLS passwords; chmod 600
    properties:
      compression.type: zstd
settings:
  checkpoint.interval: 1s
  checkpoint.dir: checkpoints
