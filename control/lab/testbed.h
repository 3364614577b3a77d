// What a result was measured on.
#pragma once

#include "control/job/job.h"
#include "drivers/setup/host.h"

// One node: its machine and device, the placement asked for, and where the kernel says that each
// worker's thread and pages are. Call it while no worker is launched.
json_t *rig_describe(const struct job *job, struct host *host);
// Brings the device's part up to date, once it has a link.
void rig_describe_device(json_t *rig, const struct host *host);
// Sets the result's "rig" to this array of nodes, which it takes, and its "caveats" to sentences on
// what such a rig cannot show.
void rig_attach(json_t *result, json_t *rigs);

struct rig_line {
	char text[512];
};

// For people. Unescaped.
struct rig_line rig_machine_line(const json_t *rig);
struct rig_line rig_worker_line(const json_t *worker);
