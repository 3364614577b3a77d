# Keeps its checkpoints in a bucket, so you can kill the job and continue it on any other host.
# Name a bucket of yours, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION. For a
# server other than Amazon's, also set AWS_ENDPOINT_URL.
name: s3-example
stages:
  - {name: make, op: generate, records: 60_000_000, keys: 100_000, rate: 1_000_000}
  - {name: total, op: count, from: make}
  - {name: drop, op: discard, from: total}
settings:
  checkpoint.interval: 5s
  checkpoint.dir: s3://YOUR_BUCKET/checkpoints
