// Limits the bytes on their way to a task to what it gets through in the target time, so that a
// barrier never queues behind more than that.
//
// The rate is measured over the time in which the task had input, so a fast consumer of a slow
// stream is not throttled. The limit starts small and multiplies as soon as the task has shown that
// it can take more; it falls in one step.
#pragma once

#include "dataplane/transport/receive_stream.h"

struct debloat {
	uint64_t target; // 0 when off
	uint64_t period;
	uint32_t payload_max;
	uint64_t limit; // bytes, for all the task's channels
	struct stream_limits limits;
	counter published_limit;

	// The measurement under way.
	uint32_t round;
	uint64_t bytes;
	uint64_t records;
	uint64_t time;
	uint32_t channels; // that were read
};

void debloat_init(struct debloat *debloat, uint64_t target, uint64_t period, uint32_t payload_max);
// What senders assume until they hear from the receiver.
struct stream_limits debloat_first_limits(uint64_t target, uint32_t payload_max);
// `time` was spent with input at hand, and `waiting` channels have some now.
void debloat_update(struct debloat *debloat, uint64_t time, uint32_t waiting);

static inline void debloat_count(
	struct debloat *debloat, struct input_channel *channel, uint32_t records, uint32_t bytes) {
	debloat->records += records;
	debloat->bytes += bytes;
	debloat->channels += channel->read_in != debloat->round;
	channel->read_in = debloat->round;
}
