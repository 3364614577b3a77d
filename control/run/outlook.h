// What the first node's process shows of the job to the outside: the web server and telemetry.
#pragma once

#include "control/cluster/member.h"
#include "control/web/server.h"

// Starts zeroed, and may be closed so.
struct outlook {
	struct showcase showcase;
	struct web *web;
	bool open;
	bool announced;
};

// An address that cannot be had costs only the page.
void outlook_open(struct outlook *outlook, struct member *member);
// Before each step of the member, and after it.
void outlook_update(struct outlook *outlook, struct member *member);
void outlook_close(struct outlook *outlook);
