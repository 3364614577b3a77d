// What the built-in connectors tell their endpoints beyond weir.h. drivers/endpoint implements it.
// Call these on the endpoint's thread, unless one says otherwise.
#pragma once

#include <weir.h>

// What a sink's thread is waiting for.
enum sink_wait {
	SINK_WAITS_NOT,
	SINK_WAITS_SERVER, // to take a write or a commit
	SINK_WAITS_LOCK,   // which another client of the server holds
	SINK_WAITS_RETRY,  // the server is away, or has refused the last attempt
	SINK_WAIT_KINDS,
};

// These two are for the diagnosis.
void endpoint_set_wait(struct weir_endpoint *endpoint, enum sink_wait wait);
void endpoint_count_write(struct weir_endpoint *endpoint, uint64_t records);

// The setting debloat.target, or 0 if debloating is off.
uint64_t endpoint_debloat_target(const struct weir_endpoint *endpoint);
// Limits the records on their way to a sink. An endpoint sets its own limit by how fast the sink
// receives, which is too high for a sink that collects records and writes them later.
// Such a sink also gets no records while it has a barrier or a commit to handle.
void endpoint_limit_records(struct weir_endpoint *endpoint, uint64_t records);
// After weir_await_commit: keeps even the records ahead of a barrier from the sink, unless that
// barrier has to stay aligned. End the pause at the next WEIR_COMMIT.
void endpoint_pause_input(struct weir_endpoint *endpoint, bool paused);

// The records that a source has sent through this endpoint.
uint64_t endpoint_records_sent(const struct weir_endpoint *endpoint);
// From any thread: says what endpoint_records_sent will be when the source has caught up with its
// input. The gauge then shows how many of those records the task has yet to emit.
void endpoint_set_input_end(struct weir_endpoint *endpoint, uint32_t gauge, uint64_t records);
