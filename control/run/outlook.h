// What the first node's process shows of the job to the outside: the web server and telemetry.
#pragma once

#include "control/cluster/controller.h"
#include "control/web/server.h"

// Starts zeroed, and may be closed so.
struct outlook {
	struct showcase showcase;
	struct web *web;
	bool open;
	bool announced;
};

// An address that cannot be had costs only the page.
void outlook_open(struct outlook *outlook, struct controller *controller);
// Before each step of the controller, and after it.
void outlook_update(struct outlook *outlook, struct controller *controller);
void outlook_close(struct outlook *outlook);
