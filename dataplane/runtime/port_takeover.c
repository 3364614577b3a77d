#include "dataplane/runtime/port_takeover.h"

#include <rte_pause.h>

bool takeover_reclaim(struct port_takeover *takeover) {
	for (enum takeover_state seen = TAKEOVER_RETURNED;
	     !atomic_compare_exchange_strong(&takeover->state, &seen, TAKEOVER_NONE);
	     seen = TAKEOVER_RETURNED) {
		if (seen == TAKEOVER_FINAL)
			return false;
		rte_pause();
	}
	return true;
}

bool takeover_try(struct port_takeover *takeover, uint64_t turn, void (*fence)(void)) {
	takeover->state = TAKEOVER_HELD;
	if (fence != NULL)
		fence();
	if (takeover->turn == turn)
		return true;
	takeover->state = TAKEOVER_RETURNED;
	return false;
}
