// Link credit: how many streams a peer may open, and how many frames its new streams may send
// before they have credit of their own (starters). Both are set aside from the node's limits when
// they are granted, so no peer can make the node exceed those limits.
#include "dataplane/transport/internal.h"

#define STARTERS_MAX 64 // for one link
// All links together hold at most this share of the pool as starters, since a peer that is idle
// never gives them back.
#define STARTERS_DIVISOR 4
#define TOP_UP_INTERVAL MILLISECOND

static uint64_t unused_streams(const struct link_inbound *inbound) {
	return inbound->credit.streams - inbound->opened;
}

static uint32_t unused_starters(const struct link_inbound *inbound) {
	return inbound->credit.starters - inbound->starters_used;
}

// A link gets only a part of what is left, so that there is some for the peers that come later.
static uint32_t streams_to_grant(const struct link *link) {
	const struct transport *transport = link->transport;
	const struct link_inbound *inbound = &link->inbound;
	const uint64_t parts = 2 * (uint64_t)transport->link_count;
	const uint64_t window = min_u64(OPEN_WINDOW, (transport->streams_left + parts - 1) / parts);
	if (unused_streams(inbound) > window / 2)
		return 0;
	return min_u64(
		window - unused_streams(inbound),
		inbound->opened_below + OPEN_WINDOW - inbound->credit.streams);
}

// A local link never resends, so it gets no starters, whose frames could arrive too early.
static bool wants_starters(const struct link *link) {
	return link->transport->config.shared_pool != NULL && link->local == NULL &&
		unused_starters(&link->inbound) <= STARTERS_MAX / 2;
}

static uint32_t starters_to_grant(const struct link *link) {
	const struct credit_pool *pool = link->transport->config.shared_pool;
	if (!wants_starters(link) || credit_pool_is_short(pool))
		return 0;
	const uint32_t left = min_u64(
		pool->floating / STARTERS_DIVISOR - pool->starters, pool->unlent - pool->reserve);
	const uint32_t window = min_u64(STARTERS_MAX, left / 4);
	return window - min_u64(window, unused_starters(&link->inbound));
}

void link_credit_top_up(struct link *link) {
	struct transport *transport = link->transport;
	struct link_inbound *inbound = &link->inbound;
	const uint32_t streams = streams_to_grant(link);
	const uint32_t starters = starters_to_grant(link);
	transport->streams_left -= streams;
	inbound->credit.streams += streams;
	if (starters > 0) {
		transport->config.shared_pool->unlent -= starters;
		transport->config.shared_pool->starters += starters;
		inbound->credit.starters += starters;
	}
	const bool full = unused_streams(inbound) == 0;
	if (streams > 0 || starters > 0 || full != inbound->credit.full)
		link_queue_control(link, &inbound->credit_item, true);
	inbound->credit.full = full;

	list_remove(&inbound->short_node);
	if (full || (wants_starters(link) && unused_starters(inbound) == 0))
		list_append(&transport->short_links, &inbound->short_node);
}

uint64_t link_credit_poll(struct transport *transport) {
	if (list_empty(&transport->short_links))
		return NEVER;
	if (transport->now >= transport->top_up_at) {
		transport->top_up_at = transport->now + TOP_UP_INTERVAL;
		struct list turn;
		list_move(&turn, &transport->short_links);
		while (!list_empty(&turn))
			link_credit_top_up(OWNER(turn.next, struct link, inbound.short_node));
		return NEVER;
	}
	return transport->top_up_at;
}

bool link_has_opened(const struct link *link, uint64_t stream) {
	const struct link_inbound *inbound = &link->inbound;
	return stream < inbound->opened_below ||
		(stream < inbound->credit.streams &&
	         (inbound->opened_map[stream % OPEN_WINDOW / 64] >> stream % 64 & 1));
}

void link_count_opened(struct link *link, uint64_t stream) {
	struct link_inbound *inbound = &link->inbound;
	inbound->opened++;
	inbound->opened_map[stream % OPEN_WINDOW / 64] |= UINT64_C(1) << stream % 64;
	for (uint64_t *next = &inbound->opened_below; link_has_opened(link, *next); ++*next)
		inbound->opened_map[*next % OPEN_WINDOW / 64] &= ~(UINT64_C(1) << *next % 64);
	link_credit_top_up(link);
}

void link_credit_withdraw(struct link *link) {
	struct credit_pool *pool = link->transport->config.shared_pool;
	link->transport->streams_left += unused_streams(&link->inbound);
	if (pool != NULL) {
		pool->starters -= unused_starters(&link->inbound);
		pool->unlent += unused_starters(&link->inbound);
	}
	list_remove(&link->inbound.short_node);
}
