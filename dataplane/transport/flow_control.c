// Lends a gate's floating buffers to the channels whose senders have a backlog.
//
// A busy channel keeps what it has borrowed, so its credit is already at the sender when the next
// frame fills. It gives buffers back when another channel is short of them.
#include "dataplane/base/units.h"
#include "dataplane/transport/receive_stream.h"
#include "dataplane/transport/transport.h"

#define RECALL_INTERVAL (2 * MILLISECOND)

void gate_init(struct gate *gate, uint32_t exclusive, uint32_t floating, uint32_t record_max) {
	gate->exclusive = exclusive;
	gate->floating = gate->unlent = floating;
	gate->assembly.record_max = record_max;
}

static void set_borrower(struct input_channel *channel, bool borrower) {
	channel->gate->borrowers += (uint32_t)borrower - (uint32_t)channel->borrower;
	channel->borrower = borrower;
}

// Credit that the sender has, or will have, and has not spent on anything that has arrived.
static uint32_t unspent(const struct input_channel *channel, uint32_t limit) {
	int32_t credit = sequence_gap(limit - channel->sender.returned, channel->received);
	return credit > 0 ? credit : 0;
}

// A grant cannot be taken back, so ask the senders that have gone quiet to return theirs.
static void recall_idle_credit(struct gate *gate, uint64_t now) {
	if (now < gate->recall_at)
		return;
	gate->recall_at = now + RECALL_INTERVAL;
	for (uint32_t i = 0; i < gate->channel_count; i++) {
		struct input_channel *channel = &gate->channels[i];
		bool quiet = channel->received == channel->received_at_recall &&
			channel->received == channel->sender.sealed;
		channel->received_at_recall = channel->received;
		if (!quiet && !channel->held)
			continue;
		set_borrower(channel, false);
		if (channel->borrowed > 0 && unspent(channel, channel->limit) > gate->exclusive) {
			channel->recalls++;
			link_queue_control(channel->link, &channel->credit, true);
		}
	}
}

// The floating buffers that the channel should have, given `spare` that it is not using.
static uint32_t buffers_deserved(struct input_channel *channel, uint32_t spare) {
	struct gate *gate = channel->gate;
	uint64_t now = channel->link->transport->now;
	int32_t unmet = sequence_gap(
		channel->sender.sealed, channel->limit + spare - channel->sender.returned);
	if (channel->held || (channel->sender.ended && unmet < 0))
		set_borrower(channel, false);
	else if (unmet > 0)
		set_borrower(channel, true);
	if (!channel->borrower)
		return 0;

	uint32_t allowed = task_limits(gate->task).frames;
	uint32_t wanted =
		min_u64(channel->borrowed + (unmet > 0 ? unmet : 0),
	                allowed - min_u64(allowed, gate->exclusive));
	uint32_t fair = (gate->floating + gate->borrowers - 1) / gate->borrowers;
	if (wanted > channel->borrowed + gate->unlent) {
		if (channel->borrowed < fair)
			gate->starved_until = now + 2 * RECALL_INTERVAL;
		recall_idle_credit(gate, now);
	}
	return min_u64(wanted, now < gate->starved_until ? fair : channel->borrowed + gate->unlent);
}

void input_regrant(struct input_channel *channel) {
	struct gate *gate = channel->gate;
	uint32_t base = channel->sender.returned + channel->consumed + gate->exclusive;
	uint32_t spare = base + channel->borrowed - channel->limit;
	uint32_t borrowed = clamp_u64(
		buffers_deserved(channel, spare),
		channel->borrowed - min_u64(channel->borrowed, spare),
		channel->borrowed + gate->unlent);
	gate->unlent += channel->borrowed - borrowed;
	channel->borrowed = borrowed;
	channel->limit = base + borrowed;
	counter_set(&channel->buffers, gate->exclusive + borrowed);

	// Hurry once the sender knows of less than half of the credit that it could have.
	uint32_t news = channel->limit - channel->announced_limit;
	if (news > 0)
		link_queue_control(
			channel->link, &channel->credit,
			news >= unspent(channel, channel->announced_limit));
}

void write_credit(struct retransmittable *control, struct wire_credit *credit) {
	struct input_channel *channel = OWNER(control, struct input_channel, credit);
	struct stream_limits limits = task_limits(channel->gate->task);
	channel->announced_limit = channel->limit;
	*credit = (struct wire_credit){
		.channel = channel->peer_index,
		.limit = channel->limit,
		.fill = limits.fill,
		.backlog_max = limits.frames,
		.recalls = channel->recalls,
	};
}
