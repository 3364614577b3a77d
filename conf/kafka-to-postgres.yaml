# Sums each shop's sales exactly once, by the minute in which weir reads them. So messages that
# pile up during an outage count in the minutes after the restart. Messages look like
#   {"shop": "north", "amount": 12.50}
# and the table is
#   CREATE TABLE revenue (window_start timestamptz, shop text, revenue numeric,
#                         PRIMARY KEY (window_start, shop));
# Give the password in password-file, PGPASSWORD or ~/.pgpass.
name: revenue
stages:
  - name: read
    op: read-kafka
    brokers: localhost:9092
    topic: sales
    format: jsonl
    key: shop
    value: amount
  - {name: total, op: sum, from: read, window: 1min, as: revenue}
  - {name: write, op: write-postgres, from: total, url: "postgresql://weir@localhost/shop", table: revenue}
settings:
  checkpoint.interval: 5s
  checkpoint.dir: checkpoints
