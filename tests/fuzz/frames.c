// Datagrams within a session. Most are sealed properly, as by a peer gone wrong, so that they reach
// the control frames, the channels, the barriers and the record reader.
#include "dataplane/base/units.h"
#include "tests/fuzz/pair.h"

enum { TYPE_MASK = 3, UNSEALED = 4, JOINED = 8, WAITS = 16 };

bool fuzz_frames(struct weir_bytes input) {
	struct pair pair = pair_new(false);
	while (pair.links[0]->report.phase != LINK_UP || pair.links[1]->report.phase != LINK_UP)
		pair_step(&pair, MICROSECOND, true);
	uint64_t packets = pair.links[1]->ack_window.largest;
	struct fuzz_step step;
	for (struct weir_bytes body; fuzz_next(&input, &step, &body);) {
		struct rte_mbuf *mbuf =
			rig_datagram(pair.links[0], WIRE_HELLO + (step.choices & TYPE_MASK), body);
		struct wire_header *header = datagram_header(mbuf);
		header->session = pair.links[0]->outgoing.session;
		if (step.choices & UNSEALED)
			memcpy(header, body.data, body.size);
		rig_deliver(
			mbuf,
			step.choices & UNSEALED ? body.size
						: packet_protect(&pair.links[0]->outgoing, header));
		pair_step(
			&pair, step.choices & WAITS ? 60 * MILLISECOND : 0, step.choices & JOINED);
	}
	bool accepted = pair.links[1]->ack_window.largest > packets;
	pair_free(&pair);
	return accepted;
}
