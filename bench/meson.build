executable('tcp-round-trip', 'tcp_round_trip.c', dependencies: core)
executable('library-rates', 'library_rates.c', include_directories: includes, dependencies: libweir)
executable('weir-with-sources', 'sources.c', include_directories: includes, dependencies: libweir)
executable('stream-rate', 'python/stream_rate.c', dependencies: libweir_transport)
