// Where the two nodes of a memif job meet: a socket in a folder that only their user can enter.
#pragma once

#include "drivers/os/private_folder.h"

struct rendezvous {
	struct private_folder folder;
	char socket[100];
	char claim[112];
	int claim_fd; // locked while this node runs, so a crash frees it
};

// Fails if this end of the job is running already. The server clears what a crash left.
int rendezvous_claim(
	struct rendezvous *place, const char *identity, bool server, struct weir_error *error);
void rendezvous_leave(struct rendezvous *place);
