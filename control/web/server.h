// The first node's read-only HTTP server. It has a thread of its own, of low priority, and sees
// nothing of the job but the pictures in the showcase, so no client can hold up the control loop.
#pragma once

#include "control/metrics/showcase.h"

struct web;

// Listens at the job's web.address. NULL, with errno set, if it cannot.
struct web *web_open(const struct job *job, struct showcase *showcase);
// Close the showcase first. Accepts NULL.
void web_close(struct web *web);
