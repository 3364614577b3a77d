// `weir bench streams` on UCX, with a window of outstanding sends. The protocol is `tag`, with a
// window of posted receives, or `am`: eager active messages, read in UCX's own buffers.
// The two ends swap addresses through stdin and descriptor 3. UCX_TLS chooses the transport.
#include "bench/peers/messages.h"

#include <poll.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define USAGE "usage: ucx-streams " TRIAL_USAGE " tag|am client|server <FROM_PEER 3>TO_PEER"
#define TO_PEER 3
#define ADDRESS_MAX 4096 // what a pipe takes in one piece

struct request_window {
	void *buffers[WINDOW_MAX];
	void *requests[WINDOW_MAX]; // NULL once complete
	uint32_t next;
};

static ucp_worker_h worker;
static ucp_ep_h endpoint;
static bool active_messages;
static struct request_window sends, receives;

static void require(ucs_status_t status) {
	if (status != UCS_OK)
		errx(1, "UCX: %s", ucs_status_string(status));
}

static void *started(ucs_status_ptr_t request) {
	if (UCS_PTR_IS_ERR(request))
		require(UCS_PTR_STATUS(request));
	return request;
}

static void complete(void *request) {
	if (request == NULL)
		return;
	ucs_status_t status = UCS_OK;
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	require(status);
	ucp_request_free(request);
}

// A buffer whose send completes at once is used again, so it stays in the cache.
static void send_message(struct message_trial *trial, size_t size) {
	static const ucp_request_param_t plain;
	static const ucp_request_param_t eager = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
	void *buffer = sends.buffers[sends.next];
	void **request = &sends.requests[sends.next];
	complete(*request);
	trial_write(trial, buffer, size);
	*request = started(
		active_messages ? ucp_am_send_nbx(endpoint, 0, NULL, 0, buffer, size, &eager)
				: ucp_tag_send_nbx(endpoint, buffer, size, 0, &plain));
	if (*request != NULL)
		sends.next = (sends.next + 1) % trial->window;
}

static void post_receive(const struct message_trial *trial) {
	static const ucp_request_param_t as_request = {
		.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
	receives.requests[receives.next] = started(ucp_tag_recv_nbx(
		worker, receives.buffers[receives.next], trial->size, 0, ~(ucp_tag_t)0,
		&as_request));
	receives.next = (receives.next + 1) % trial->window;
}

static void receive_tagged(struct message_trial *trial) {
	void *request = receives.requests[receives.next];
	ucp_tag_recv_info_t info;
	ucs_status_t status = UCS_OK;
	while ((status = ucp_tag_recv_request_test(request, &info)) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	require(status);
	ucp_request_free(request);
	trial_take(trial, receives.buffers[receives.next], info.length);
	post_receive(trial);
}

static ucs_status_t take_active_message(
	void *trial, const void *header, size_t header_size, void *data, size_t size,
	const ucp_am_recv_param_t *param) {
	(void)header;
	(void)header_size;
	(void)param;
	trial_take(trial, data, size);
	return UCS_OK;
}

// The handler may also have run while a send was waiting.
static void receive_active(struct message_trial *trial) {
	static uint64_t reported;
	while (trial->received == reported && !trial->ended)
		ucp_worker_progress(worker);
	reported = trial->received;
}

static void open_worker(struct message_trial *trial) {
	const ucp_params_t features = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = active_messages ? UCP_FEATURE_AM : UCP_FEATURE_TAG};
	const ucp_worker_params_t one_thread = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SINGLE};
	const ucp_am_handler_param_t handler = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
			UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.cb = take_active_message,
		.arg = trial};
	ucp_context_h context = NULL;
	require(ucp_init(&features, NULL, &context));
	require(ucp_worker_create(context, &one_thread, &worker));
	if (active_messages)
		require(ucp_worker_set_am_recv_handler(worker, &handler));
	for (uint32_t i = 0; i < trial->window && !active_messages; i++)
		post_receive(trial);
}

static void connect_to_peer(void) {
	static char theirs[ADDRESS_MAX];
	ucp_address_t *own = NULL;
	size_t size = 0;
	require(ucp_worker_get_address(worker, &own, &size));
	if (size > ADDRESS_MAX || write(TO_PEER, own, size) < 0 ||
	    read(STDIN_FILENO, theirs, sizeof(theirs)) <= 0)
		errx(1, "cannot swap addresses with the other end");
	ucp_worker_release_address(worker, own);
	const ucp_ep_params_t peer = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)theirs};
	require(ucp_ep_create(worker, &peer, &endpoint));
}

// Neither end may leave while the other still needs it to make progress.
static void wait_for_peer(void) {
	if (write(TO_PEER, "", 1) < 0)
		err(1, "the other end has gone");
	while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0)
		ucp_worker_progress(worker);
}

int main(int argc, char **argv) {
	if (argc != 3 + TRIAL_WORDS)
		errx(2, USAGE);
	static struct message_trial trial;
	trial = trial_from(argv + 1);
	active_messages = strcmp(argv[1 + TRIAL_WORDS], "am") == 0;
	const bool server = strcmp(argv[2 + TRIAL_WORDS], "server") == 0;
	pin_to_allowed_cpu(server);
	trial_allocate(&trial, sends.buffers);
	trial_allocate(&trial, receives.buffers);
	open_worker(&trial);
	connect_to_peer();
	const struct message_peer peer = {
		send_message, active_messages ? receive_active : receive_tagged};
	(server ? run_server : run_client)(&trial, peer);
	wait_for_peer();
	return 0;
}
