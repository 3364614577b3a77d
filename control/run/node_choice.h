// Decides which of a job's nodes this process is.
#pragma once

#include "control/job/job.h"

// Whether mpirun, srun or the like started this process.
bool launcher_gave_rank(void);

// Chooses the node called `name` if that is not NULL, else the one with the launcher's rank, else
// the one that matches the host name. If there is none, it gives EVERY_NODE.
int choose_node(const struct job *job, const char *name, uint32_t *node, struct weir_error *error);
