// Holds DPDK's interrupt thread still, inside an alarm's callback, so that no driver acts behind
// the caller's back.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The thread runs on for `delay` first. False, and the thread stays free, if it does not come.
bool parking_hold(uint64_t delay);
void parking_release(void);
