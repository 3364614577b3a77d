# What frame size and record size do to the exchange, over memif.
mode: exchange
matrix:
  --record-size: [16, 100, 1024]
  network.mtu: [1500, 9000]
