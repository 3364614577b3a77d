// Keeps the messages that a program has kept readable in a child that it forks.
//
// A child does not inherit shared memory or hugepages, and could not rely on shared memory anyway,
// since the parent may give a buffer back. So a fork copies each message that lies in a frame to
// the same address in the child.
#pragma once

#include "dataplane/messages/incoming.h"

void fork_remember(struct weir_kept *kept, struct weir_message message);
void fork_forget(struct weir_kept *kept);
