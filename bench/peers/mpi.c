// `weir bench streams` on MPI, as two ranks: a window of MPI_Isend and one of posted MPI_Irecv.
#include "bench/peers/messages.h"

#include <mpi.h>

struct request_window {
	void *buffers[WINDOW_MAX];
	MPI_Request requests[WINDOW_MAX];
	uint32_t next;
};

static struct request_window sends, receives;
static int other_rank;

// A small MPI_Isend is complete once Open MPI has queued it, so alone it would fill memory and
// never drive the socket. One send in each window is therefore synchronous. A window of 1 uses
// MPI_Send, which has the shortest path for a request.
static void send_message(struct message_trial *trial, size_t size) {
	void *buffer = sends.buffers[sends.next];
	MPI_Request *request = &sends.requests[sends.next];
	MPI_Wait(request, MPI_STATUS_IGNORE);
	trial_write(trial, buffer, size);
	if (trial->window == 1)
		MPI_Send(buffer, (int)size, MPI_BYTE, other_rank, 0, MPI_COMM_WORLD);
	else
		(sends.next == 0 ? MPI_Issend : MPI_Isend)(
			buffer, (int)size, MPI_BYTE, other_rank, 0, MPI_COMM_WORLD, request);
	sends.next = (sends.next + 1) % trial->window;
}

static void post_receive(const struct message_trial *trial) {
	MPI_Start(&receives.requests[receives.next]);
	receives.next = (receives.next + 1) % trial->window;
}

static void receive_message(struct message_trial *trial) {
	MPI_Status status;
	int size = 0;
	MPI_Wait(&receives.requests[receives.next], &status);
	MPI_Get_count(&status, MPI_BYTE, &size);
	trial_take(trial, receives.buffers[receives.next], size);
	post_receive(trial);
}

// MPI's default error handler ends the program, so no result is checked.
int main(int argc, char **argv) {
	if (argc != 1 + TRIAL_WORDS)
		errx(2, "usage: mpirun -n 2 mpi-streams " TRIAL_USAGE);
	struct message_trial trial = trial_from(argv + 1);
	int rank = 0;
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	other_rank = !rank;
	pin_to_allowed_cpu(rank);
	trial_allocate(&trial, sends.buffers);
	trial_allocate(&trial, receives.buffers);
	for (uint32_t i = 0; i < trial.window; i++) {
		sends.requests[i] = MPI_REQUEST_NULL;
		MPI_Recv_init(
			receives.buffers[i], (int)trial.size, MPI_BYTE, other_rank, 0,
			MPI_COMM_WORLD, &receives.requests[i]);
		post_receive(&trial);
	}
	(rank == 0 ? run_client
	           : run_server)(&trial, (struct message_peer){send_message, receive_message});
	for (uint32_t i = 0; i < trial.window; i++) {
		MPI_Cancel(&receives.requests[i]);
		MPI_Wait(&receives.requests[i], MPI_STATUS_IGNORE);
		MPI_Wait(&sends.requests[i], MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
