#include "dataplane/worker/loan.h"

#include <rte_pause.h>

bool loan_reclaim(struct loan *loan, struct hub *hub) {
	for (enum loan_state seen = LOAN_RETURNED;
	     !atomic_compare_exchange_strong(&loan->state, &seen, LOAN_NONE);
	     seen = LOAN_RETURNED) {
		if (seen == LOAN_KEPT)
			return false;
		rte_pause();
	}
	// Peers were not listened to meanwhile, so their silence says nothing about them.
	hub->now = hub->config.world->now(hub->config.world);
	for (uint32_t i = 0; i < hub->link_count; i++)
		hub->links[i]->last_heard_at = hub->now;
	return true;
}

bool loan_take(struct loan *loan, uint64_t turn, void (*fence)(void)) {
	loan->state = LOAN_HELD;
	if (fence != NULL)
		fence();
	if (loan->turn == turn)
		return true;
	loan->state = LOAN_RETURNED;
	return false;
}
