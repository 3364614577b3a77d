// One end of a raw test: a host with a tester on each worker, as its control thread sees it.
#pragma once

#include "control/lab/raw/tester.h"
#include "control/plan/plan.h"
#include "control/run/process.h"

struct station_worker {
	struct tester tester;
	atomic_bool stop;
};

struct station {
	const struct job *job;
	const struct stop_switch *stop;
	struct plan *plan;
	struct host *host;
	uint32_t peer;
	uint32_t worker_count; // that run
	struct station_worker *workers;
	json_t *rig;
};

// For a zeroed station; station_close follows even a failure. The first node's frames go to
// `far_mac` until ARP finds better, and may come back with its own address as their source.
int station_open(
	struct station *station, const struct job *job, uint32_t node, const uint8_t *far_mac,
	const struct stop_switch *stop, struct weir_error *error);
void station_close(struct station *station);

// Looks after the device for this long.
void station_wait(struct station *station, uint64_t duration);
// Returns when every worker has taken the order. Its rate is the node's.
void station_order(struct station *station, struct raw_order order);
bool station_is_sending(const struct station *station);
// The trial's raw_counters over all workers, with "arrival_time" for the first and last arrival.
json_t *station_counts(const struct station *station);
// Adds the port's and the device's totals, which are not reset between trials, as "device".
json_t *station_with_device(const struct station *station, json_t *counts);

// Letters may be lost.
void station_post(struct station *station, const struct raw_letter *letter);
bool station_collect(struct station *station, struct raw_letter *letter);
