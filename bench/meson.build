executable('tcp-round-trip', 'tcp_round_trip.c', dependencies: core)
