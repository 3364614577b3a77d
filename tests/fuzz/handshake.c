// Hellos to a node that is waiting. Without the key, none may ever give it a session or a verdict.
#include "dataplane/base/units.h"
#include "tests/fuzz/pair.h"

#include <stdlib.h>

enum {
	KEYED = 1,
	HAS_KEY = 2,
	ECHOES = 4,
	SAME_JOB = 8,
	WHOLE = 16,
	OTHER_VERSION = 32,
	WAITS = 64
};

bool fuzz_handshake(struct weir_bytes input) {
	uint8_t setting = 0;
	bytes_read(&input, &setting, 1);
	struct pair pair = pair_new(setting & KEYED);
	const struct link *target = pair.links[1];
	struct fuzz_step step;
	for (struct weir_bytes body; fuzz_next(&input, &step, &body);) {
		struct rte_mbuf *mbuf = rig_datagram(pair.links[0], WIRE_HELLO, body);
		struct wire_header *header = datagram_header(mbuf);
		struct wire_hello *hello = (struct wire_hello *)(header + 1);
		header->version += (step.choices & OTHER_VERSION) != 0;
		if (step.choices & WHOLE)
			header->size = sizeof(*hello);
		if (step.choices & ECHOES)
			hello->echo = target->handshake.challenge;
		if (step.choices & SAME_JOB) {
			memcpy(hello->identity, target->transport->config.identity,
			       sizeof(hello->identity));
			hello->to_node = 1;
		}
		rig_deliver(
			mbuf,
			hello_seal(
				setting & HAS_KEY ? pair.links[0]->transport->keyring : NULL,
				header));
		pair_step(&pair, step.choices & WAITS ? 60 * MILLISECOND : 0, false);
	}
	bool believed =
		target->report.phase != LINK_CONNECTING || target->report.error != LINK_FINE;
	if (believed && (setting & (KEYED | HAS_KEY)) == KEYED)
		abort();
	pair_free(&pair);
	return believed;
}
