// The exchange over kernel TCP, as one would write it for speed: a large buffer for each channel,
// one system call for each, a pinned process at each end, and records read where they land.
#include "bench/peers/work.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "usage: tcp-exchange RECORD_SIZE SECONDS BUFFER_SIZE [send|receive ADDRESS]"
#define PORT 7490
#define READ_SIZE (256 * KIB)
#define CONNECT_TRIES 5000

struct header {
	uint64_t channel;
	uint64_t size;
};

static void pin(int place) {
	cpu_set_t allowed;
	cpu_set_t own;
	CPU_ZERO(&own);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	place %= CPU_COUNT(&allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && place-- == 0)
			CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
}

// Until the receiver hangs up.
static void send_records(int fd, uint32_t record_size, size_t buffer_size) {
	static struct maker maker;
	struct header *buffers[CHANNELS];
	pattern_init(&maker.pattern, record_size, WORK_KEYS, 0);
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
		open = send(fd, header, sizeof(*header) + header->size, MSG_NOSIGNAL) > 0;
		maker.bins[channel].at = (uint8_t *)(header + 1);
	}
	for (int i = 0; i < CHANNELS; i++)
		free(buffers[i]);
}

// Polls rather than sleeps, which spares the sender the wake-ups.
static void receive_records(int fd, struct meter meter) {
	const size_t capacity = READ_SIZE + meter.record_size;
	uint8_t *buffer = malloc(capacity);
	size_t held = 0;
	size_t left = 0; // of the current block
	do {
		ssize_t got =
			buffer != NULL ? recv(fd, buffer + held, capacity - held, MSG_DONTWAIT) : 0;
		if (got == 0 || (got < 0 && errno != EAGAIN))
			errx(1, "the sender has gone");
		held += got > 0 ? got : 0;
		const uint8_t *at = buffer;
		for (size_t step = 1; step > 0; at += step, held -= step) {
			struct header header;
			step = min_u64(left, held / meter.record_size * meter.record_size);
			read_records(&meter, at, step);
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
	struct meter meter = meter_from(argv[1], argv[2]);
	if (meter.record_size < PATTERN_HEAD)
		errx(2, USAGE);
	size_t buffer_size = max_u64(strtoul(argv[3], NULL, 10), meter.record_size);
	bool both = argc == 4;
	address.sin_port = both ? 0 : htons(PORT);
	int listener = both || strcmp(argv[4], "receive") == 0 ? listen_at(&address) : -1;
	if (listener < 0 || (both && fork() == 0)) {
		pin(0);
		send_records(connect_to(&address), meter.record_size, buffer_size);
		return 0;
	}
	pin(1);
	int fd = accept(listener, NULL, NULL);
	receive_records(fd, meter);
	close(fd);
	wait(NULL);
	return 0;
}
