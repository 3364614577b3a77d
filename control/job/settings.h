// A job's settings, as values. Their names, defaults and help are in one table, in settings.c.
#pragma once

#include "drivers/host/node.h"

enum idle_mode { IDLE_SLEEP, IDLE_SPIN };
enum checkpoint_mode { MODE_AUTO, MODE_ALIGNED, MODE_UNALIGNED, MODE_AT_LEAST_ONCE };

// Durations are nanoseconds and sizes bytes. Zero in a field marked "derived" leaves it to the
// plan.
struct settings {
	struct {
		int64_t mtu;
		int64_t failure_timeout;
		int64_t connect_timeout;
		int64_t recovery_timeout;
	} network;
	int64_t record_max;
	int64_t idle; // enum idle_mode
	struct placement placement;
	struct {
		const char *key_file; // NULL for none
		bool trusted_network;
	} security;
	struct {
		int64_t memory;        // derived; for each node
		int64_t exclusive;     // derived; for each channel
		int64_t floating;      // derived; for each gate
		int64_t flush_timeout; // derived
	} buffers;
	struct {
		bool enabled;
		int64_t target;
		int64_t period; // derived
	} debloat;
	struct {
		int64_t interval; // 0 for none
		const char *dir;  // NULL when checkpoints are off
		int64_t mode;     // enum checkpoint_mode
		int64_t aligned_timeout;
		int64_t timeout;
		int64_t min_pause;
		int64_t retained;
		bool incremental;
		int64_t tolerable_failures;
	} checkpoint;
};
