// The exchange over kernel TCP, as one would write it for speed: a large buffer for each channel,
// one system call for each, a pinned process at each end, and records read where they land.
#include "bench/peers/connection.h"
#include "bench/peers/work.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "usage: tcp-exchange|tls-exchange RECORDS SECONDS BUFFER_SIZE [send|receive ADDRESS]"
#define PORT 7490
#define READ_SIZE (256 * KIB)
#define LARGE_RECORD (32 * KIB)
#define CONNECT_TRIES 5000

struct header {
	uint64_t channel;
	uint64_t size;
};

// For records too large to batch. They all reuse one buffer, which stays in the cache. Each record
// is sent in equal pieces of at most `payload_max` bytes.
static void send_singly(struct work work, size_t payload_max) {
	static struct maker maker;
	const size_t size = sizeof(struct header) + work.record_size;
	const size_t payload = size / (size / payload_max + 1) + 1;
	struct header *header = malloc(size);
	if (header == NULL)
		err(1, "malloc");
	maker_init(&maker, work);
	for (bool open = true; open;) {
		*header = (struct header){
			make_record(&maker, (uint8_t *)(header + 1)), work.record_size};
		for (size_t at = 0; open && at < size; at += payload)
			open = connection_send((uint8_t *)header + at, min_u64(payload, size - at));
	}
	free(header);
}

// Until the receiver hangs up.
static void send_batches(struct work work, size_t buffer_size) {
	static struct maker maker;
	struct header *buffers[CHANNELS];
	maker_init(&maker, work);
	for (int i = 0; i < CHANNELS; i++) {
		if ((buffers[i] = malloc(sizeof(struct header) + buffer_size)) == NULL)
			err(1, "malloc");
		maker.bins[i].at = (uint8_t *)(buffers[i] + 1);
		maker.bins[i].end = maker.bins[i].at + buffer_size;
	}
	for (bool open = true; open;) {
		uint32_t channel = make_records(&maker);
		struct header *header = buffers[channel];
		*header =
			(struct header){channel, maker.bins[channel].at - (uint8_t *)(header + 1)};
		open = connection_send(header, sizeof(*header) + header->size);
		maker.bins[channel].at = (uint8_t *)(header + 1);
	}
	for (int i = 0; i < CHANNELS; i++)
		free(buffers[i]);
}

// Polls rather than sleeps, which spares the sender the wake-ups.
static void receive_records(struct work work) {
	struct meter meter = {work};
	const size_t capacity = READ_SIZE + work.record_size;
	uint8_t *buffer = malloc(capacity);
	if (buffer == NULL)
		err(1, "malloc");
	size_t held = 0;
	size_t left = 0; // of the current block
	do {
		// With large records, stop the read just after the next header. No partial record
		// then has to be moved to the front of the buffer.
		const size_t end = work.record_size < LARGE_RECORD
			? capacity
			: min_u64(left, work.record_size) + sizeof(struct header);
		held += connection_receive(buffer + held, end - held);
		const uint8_t *at = buffer;
		for (size_t step = 1; step > 0; at += step, held -= step) {
			struct header header;
			step = read_records(&meter, at, min_u64(left, held));
			left -= step;
			if (step == 0 && left == 0 && held >= sizeof(header)) {
				memcpy(&header, at, step = sizeof(header));
				left = header.size;
			}
		}
		memmove(buffer, at, held);
	} while (!meter_is_done(&meter));
	free(buffer);
}

static int listen_at(struct sockaddr_in *address) {
	socklen_t size = sizeof(*address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(fd, (struct sockaddr *)address, size) < 0 || listen(fd, 1) < 0 ||
	    getsockname(fd, (struct sockaddr *)address, &size) < 0)
		err(1, "listen");
	return fd;
}

static int connect_to(const struct sockaddr_in *address) {
	for (int tries = 0; tries < CONNECT_TRIES; tries++, usleep(1000)) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
		if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0)
			return fd;
		close(fd);
	}
	err(1, "connect");
}

int main(int argc, char **argv) {
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	if (argc != 4 && (argc != 6 || inet_pton(AF_INET, argv[5], &address.sin_addr) != 1))
		errx(2, USAGE);
	const struct work work = work_from(argv[1], argv[2]);
	const size_t buffer_size = max_u64(strtoul(argv[3], NULL, 10), 2 * KIB);
	bool both = argc == 4;
	address.sin_port = both ? 0 : htons(PORT);
	int listener = both || strcmp(argv[4], "receive") == 0 ? listen_at(&address) : -1;
	if (listener < 0 || (both && fork() == 0)) {
		pin(SENDER);
		connection_start(connect_to(&address), false);
		if (buffer_size < 2 * work.record_size && !work.mixed)
			send_singly(work, buffer_size);
		else
			send_batches(work, buffer_size);
		return 0;
	}
	pin(RECEIVER);
	int fd = accept(listener, NULL, NULL);
	connection_start(fd, true);
	receive_records(work);
	close(fd);
	wait(NULL);
	return 0;
}
