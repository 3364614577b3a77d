// The Unix socket by which commands reach a running job. It lies in a folder that only the job's
// owner can enter. A client sends one JSON object, closes its sending side, and reads one back.
#pragma once

#include "control/job/job.h"
#include "dataplane/base/buffer.h"
#include "drivers/host/private_folder.h"

#include <poll.h>
#include <sys/un.h>

#define DESK_CLIENTS 16
#define DESK_FDS (DESK_CLIENTS + 1)
#define DESK_NOBODY 1

struct desk_client {
	int fd;
	uint64_t id; // 0 for a free place
	enum { CLIENT_ASKING, CLIENT_WAITING, CLIENT_READING } phase;
	struct buffer bytes;
	size_t sent;
};

struct desk {
	struct private_folder folder;
	int listener;
	struct sockaddr_un address;
	uint64_t last_id;
	struct desk_client clients[DESK_CLIENTS];
};

typedef void desk_handler(void *context, uint64_t id, json_t *request); // takes the request

int desk_open(struct desk *desk, const struct job *job, uint32_t node, struct weir_error *error);
// Gives `last_answer` to the clients that still wait. A zeroed desk may be closed.
void desk_close(struct desk *desk, const json_t *last_answer);
// Says what to poll for: nothing, if the desk is zeroed.
void desk_watch(const struct desk *desk, struct pollfd fds[DESK_FDS]);
// Never blocks.
void desk_serve(
	struct desk *desk, const struct pollfd fds[DESK_FDS], desk_handler *handle, void *context);
// To the request with this id, or to EVERY_REQUEST.
void desk_answer(struct desk *desk, uint64_t id, const json_t *answer);

// Asks a node of the job on this machine, and takes the request. An answer with an "error" becomes
// the error. Returns 0, -1, or DESK_NOBODY with the error filled in if no node is running here.
int desk_ask(const struct job *job, json_t *request, json_t **answer, struct weir_error *error);
