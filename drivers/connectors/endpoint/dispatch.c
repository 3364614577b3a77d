// The crates that one side of an endpoint has on the way to the other.
#include "dataplane/base/error.h"
#include "drivers/connectors/endpoint/internal.h"

#include <stdlib.h>

struct crate *dispatch_crate(struct dispatch *dispatch) {
	if (dispatch->open == NULL && dispatch->spare != NULL) {
		dispatch->open = OWNER(dispatch->spare, struct crate, letter);
		dispatch->spare = dispatch->spare->next;
	}
	if (dispatch->open == NULL)
		dispatch->open = calloc(1, sizeof(struct crate));
	return dispatch->open;
}

int dispatch_send(struct weir_endpoint *endpoint, struct weir_error *error) {
	struct dispatch *dispatch = &endpoint->dispatch;
	struct crate *crate = dispatch->open;
	if (crate == NULL)
		return 0;
	if (crate->pieces.failed || crate->state.failed)
		return error_no_memory(error);
	dispatch->open = NULL;
	crate->weight = crate_weight(endpoint, crate);
	dispatch->bytes_away += crate->weight;
	dispatch->crates_away++;
	mailbox_post(&endpoint->sent, &crate->letter);
	if (endpoint->is_source)
		endpoint_poke(endpoint);
	else
		bell_ring(&endpoint->alarm.bell);
	return 0;
}

void dispatch_take_back(struct dispatch *dispatch, struct crate *crate) {
	dispatch->bytes_away -= crate->weight;
	dispatch->crates_away--;
	crate_empty(crate);
	crate->letter.next = dispatch->spare;
	dispatch->spare = &crate->letter;
}
