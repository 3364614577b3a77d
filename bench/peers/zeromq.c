// The exchange over ZeroMQ's PUSH and PULL. Each channel's records are written straight into a
// large message, which the library sends without a copy. A record above BUFFER_SIZE has its own.
#include "bench/peers/work.h"

#include <malloc.h>
#include <zmq.h>

#define USAGE "usage: zeromq-exchange RECORDS SECONDS BUFFER_SIZE send|receive ADDRESS"
#define PORT 7491
#define QUEUED_BYTES (8 * MIB)
#define PATIENCE_MS 5000
#define MESSAGES_PER_CLOCK_READ 64

// Leads each message.
typedef uint64_t channel_header;

static void set(void *socket, int option, int value) {
	if (zmq_setsockopt(socket, option, &value, sizeof(value)) < 0)
		errx(1, "option %d: %s", option, zmq_strerror(zmq_errno()));
}

static void release(void *data, void *hint) {
	(void)hint;
	free(data);
}

// The senders go on until nothing has been taken for PATIENCE_MS.
static void send_batches(void *socket, struct maker *maker, size_t buffer_size) {
	static uint8_t *open[CHANNELS];
	for (;;) {
		const channel_header channel = make_records(maker);
		struct cursor *bin = &maker->bins[channel];
		zmq_msg_t message;
		if (open[channel] != NULL &&
		    (zmq_msg_init_data(
			     &message, open[channel], bin->at - open[channel], release, NULL) < 0 ||
		     zmq_msg_send(&message, socket, 0) < 0))
			return;
		if ((open[channel] = malloc(sizeof(channel) + buffer_size)) == NULL)
			err(1, "malloc");
		bin->at = mempcpy(open[channel], &channel, sizeof(channel));
		bin->end = bin->at + buffer_size;
	}
}

static void send_singly(void *socket, struct maker *maker) {
	zmq_msg_t message;
	while (zmq_msg_init_size(&message, sizeof(channel_header) + maker->pattern.record_size) ==
	       0) {
		uint8_t *data = zmq_msg_data(&message);
		const channel_header channel = make_record(maker, data + sizeof(channel));
		memcpy(data, &channel, sizeof(channel));
		if (zmq_msg_send(&message, socket, 0) < 0)
			return;
	}
}

static void receive_records(void *socket, struct work work) {
	struct meter meter = {work};
	zmq_msg_t message;
	zmq_msg_init(&message);
	for (uint64_t count = 0; count % MESSAGES_PER_CLOCK_READ != 0 || !meter_is_done(&meter);
	     count++) {
		if (zmq_msg_recv(&message, socket, 0) < 0)
			errx(1, "the sender has gone");
		read_records(
			&meter, (uint8_t *)zmq_msg_data(&message) + sizeof(channel_header),
			zmq_msg_size(&message) - sizeof(channel_header));
	}
	zmq_msg_close(&message);
}

int main(int argc, char **argv) {
	static struct maker maker;
	if (argc != 6)
		errx(2, USAGE);
	const struct work work = work_from(argv[1], argv[2]);
	const size_t asked = strtoul(argv[3], NULL, 10);
	const size_t buffer_size = max_u64(asked, work.record_size);
	const bool sends = strcmp(argv[4], "send") == 0;
	if (asked < work.record_size && work.mixed)
		errx(2, "mixed records go only in batches");
	char address[64];
	snprintf(address, sizeof(address), "tcp://%s:%d", argv[5], PORT);
	// Otherwise malloc would give each large message back to the kernel.
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, GIB);

	pin(sends ? SENDER : RECEIVER);
	void *socket = zmq_socket(zmq_ctx_new(), sends ? ZMQ_PUSH : ZMQ_PULL);
	set(socket, sends ? ZMQ_SNDHWM : ZMQ_RCVHWM, (int)max_u64(QUEUED_BYTES / buffer_size, 4));
	set(socket, sends ? ZMQ_SNDTIMEO : ZMQ_RCVTIMEO, PATIENCE_MS);
	set(socket, ZMQ_RECONNECT_IVL, 1);
	if ((sends ? zmq_connect(socket, address) : zmq_bind(socket, address)) < 0)
		errx(1, "%s: %s", address, zmq_strerror(zmq_errno()));
	maker_init(&maker, work);
	if (!sends)
		receive_records(socket, work);
	else if (asked >= work.record_size)
		send_batches(socket, &maker, buffer_size);
	else
		send_singly(socket, &maker);
	return 0;
}
