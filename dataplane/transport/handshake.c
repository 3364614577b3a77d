// The handshake, in which two queues agree on a session by exchanging hellos. Both ends do the same
// thing, so they may start in any order.
//
// Each hello carries a random challenge. A link acts only on a hello that echoes its current
// challenge. It merely answers any other, so old, replayed and stray hellos are harmless.
#include "dataplane/transport/internal.h"

#include <string.h>

#define HELLO_INTERVAL_MIN MILLISECOND
#define HELLO_INTERVAL_MAX (50 * MILLISECOND)
#define ANSWER_INTERVAL MILLISECOND
#define ANSWER_BURST 8

static void renew(const struct link *link, struct wire_token *token) {
	link->transport->config.callbacks->random(link->transport, token, sizeof(*token));
}

static bool same(const struct wire_token *a, const struct wire_token *b) {
	return memcmp(a, b, sizeof(*a)) == 0;
}

void handshake_init(struct link *link) {
	link->handshake.interval = HELLO_INTERVAL_MIN;
	renew(link, &link->handshake.nonce);
	renew(link, &link->handshake.challenge);
}

static void send_hello(struct link *link, const struct wire_token *echo, bool asking) {
	const struct transport_config *config = &link->transport->config;
	struct port_queue *port = config->port;
	struct rte_mbuf *mbuf = NULL;
	if (port->ops->room(port) == 0 || (mbuf = link_new_datagram(link, WIRE_HELLO)) == NULL)
		return;
	struct wire_header *header = datagram_header(mbuf);
	struct wire_hello *hello = (struct wire_hello *)(header + 1);
	header->size = sizeof(*hello);
	*hello = (struct wire_hello){
		.flags = (asking ? HELLO_ASKING : 0) |
			(link_phase(link) != LINK_CONNECTING ? HELLO_BOUND : 0),
		.to_node = link->route.node,
		.source_udp = port->ops->steer != NULL ? port->ops->steer(port, &link->route) : 0,
		.incarnation = config->incarnation,
		.nonce = link->handshake.nonce,
		.partner = link->handshake.partner,
		.challenge = link->handshake.challenge,
		.echo = *echo,
	};
	memcpy(hello->identity, config->identity, sizeof(hello->identity));
	datagram_finish(mbuf, hello_seal(link->transport->keyring, header));
	port->ops->send(port, &link->route, &mbuf, 1, link->transport->now);
}

uint64_t handshake_poll(struct link *link) {
	struct handshake *handshake = &link->handshake;
	if (link->transport->now >= handshake->due) {
		send_hello(link, &(struct wire_token){0}, true);
		handshake->due = link->transport->now + handshake->interval;
		handshake->interval = min_u64(handshake->interval * 2, HELLO_INTERVAL_MAX);
	}
	return handshake->due;
}

// Answers are rate-limited. Two ends that cannot agree would otherwise answer each other at line
// rate.
static void answer(struct link *link, const struct wire_token *echo, bool asking) {
	uint64_t *budget_at = &link->handshake.answer_budget_at;
	*budget_at = max_u64(*budget_at, link->transport->now);
	if (*budget_at > link->transport->now + ANSWER_BURST * ANSWER_INTERVAL)
		return;
	*budget_at += ANSWER_INTERVAL;
	send_hello(link, echo, asking);
}

static void hint(struct link *link, enum link_hint what, enum drop_reason reason) {
	link_count_drop(link, reason);
	if (link_phase(link) == LINK_CONNECTING && link->report.hint != what) {
		link->report.hint = what;
		link_report_changed(link);
	}
}

static void bind_session(struct link *link, const struct wire_hello *hello) {
	struct handshake *handshake = &link->handshake;
	handshake->partner = hello->nonce;
	// Use a new challenge from here on. Otherwise a delayed answer from an earlier process at
	// that address would look as if the peer had restarted.
	renew(link, &handshake->challenge);
	protection_start(&link->outgoing, &handshake->nonce, &handshake->partner);
	protection_start(&link->incoming, &handshake->partner, &handshake->nonce);
	link->route.source_udp = hello->source_udp;
	link->last_heard_at = link->transport->now;
	link_set_phase(link, LINK_PROBING);
	probe_start(link);
	if (link->transport->close_frame != NULL)
		link_queue_control(link, &link->close, true);
}

static void accept_hello(struct link *link, const struct wire_hello *hello) {
	const struct transport_config *config = &link->transport->config;
	bool connecting = link_phase(link) == LINK_CONNECTING;
	for (uint32_t part = 0; part < WIRE_IDENTITY_PARTS; part++) {
		if (hello->identity[part] == config->identity[part])
			continue;
		// A peer with another application name, or with a session already, may be a process
		// that uses that address before or after our real peer. So only a peer that has our
		// name and wants to connect is an error.
		if (part == 0 || (hello->flags & HELLO_BOUND))
			hint(link, HINT_OTHER_APPLICATION, DROP_WRONG_SESSION);
		else if (connecting)
			link_fail(link, LINK_OTHER_IDENTITY, part);
		return;
	}
	if (hello->to_node != config->node)
		link_count_drop(link, DROP_UNKNOWN_PEER);
	else if (!connecting && !same(&hello->nonce, &link->handshake.partner))
		link_fail(link, LINK_RESTARTED, hello->incarnation);
	else if (!connecting || hello->incarnation < config->incarnation)
		return;
	else if (hello->incarnation > config->incarnation)
		link_fail(link, LINK_OUTDATED, hello->incarnation);
	else if ((hello->flags & HELLO_BOUND) && !same(&hello->partner, &link->handshake.nonce))
		hint(link, HINT_TAKEN, DROP_WRONG_SESSION);
	else
		bind_session(link, hello);
}

void handshake_receive(struct link *link, const struct wire_header *header) {
	const struct wire_hello *hello = (const struct wire_hello *)(header + 1);
	const struct keyring *keyring = link->transport->keyring;
	if (header->version != WIRE_VERSION) {
		link->report.peer_version = header->version;
		hint(link, HINT_VERSION, DROP_WRONG_VERSION);
	} else if (header->size != sizeof(*hello)) {
		link_count_drop(link, DROP_MALFORMED);
		return;
	} else if (!hello_authentic(keyring, header)) {
		bool both_keyed = keyring != NULL && (hello->flags & HELLO_KEYED);
		hint(link, both_keyed ? HINT_KEY : HINT_NO_KEY, DROP_BAD_CHECK);
	} else {
		if (same(&hello->echo, &link->handshake.challenge))
			accept_hello(link, hello);
		if (hello->flags & HELLO_ASKING)
			answer(link, &hello->challenge,
			       link_phase(link) == LINK_CONNECTING ||
			               !same(&hello->nonce, &link->handshake.partner));
		return;
	}
	// The sender has another version or key. A connected link sends no hellos by itself, so
	// answer with one, from which that sender can tell its user what is wrong.
	if (link_phase(link) != LINK_CONNECTING)
		answer(link, &(struct wire_token){0}, false);
}
