// The C half of compare.py, which does the same work as stream_rate.py.
//
// usage: stream-rate SIZE SECONDS PEER|receive [SETTING]...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weir-transport.h>

#define MESSAGES_PER_CLOCK_READ 100

static int check(int result) {
	if (result < 0) {
		fprintf(stderr, "stream-rate: %s\n", weir_io_error());
		exit(1);
	}
	return result;
}

static double now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec * 1e-9;
}

static char *filled(int byte, size_t size) {
	char *bytes = malloc(size + 1);
	if (bytes == NULL)
		abort();
	return memset(bytes, byte, size);
}

static void
send_for(double seconds, struct weir_node *node, const char *peer, char **patterns, size_t size) {
	struct weir_stream *out = NULL;
	char *buffer = filled(0, size);
	check(weir_stream_open(node, peer, "", 0, &out));
	for (const double end = now() + seconds; now() < end;)
		for (int i = 0; i < MESSAGES_PER_CLOCK_READ; i++)
			check(weir_stream_send(
				out, memcpy(buffer, patterns[i % 2], size), size, WEIR_FOREVER));
	check(weir_stream_finish(out));
	free(buffer);
}

static void receive(struct weir_node *node, char **patterns, size_t size) {
	struct weir_stream *in = NULL;
	struct weir_message message;
	size_t count = 0;
	puts(weir_node_address(node));
	fflush(stdout);
	check(weir_node_accept(node, &in, WEIR_FOREVER));
	const double start = now();
	for (; check(weir_stream_receive(in, &message, WEIR_FOREVER)) == WEIR_IO_OK; count++)
		if (message.size != size || memcmp(message.data, patterns[count % 2], size) != 0) {
			fputs("stream-rate: a message is wrong\n", stderr);
			exit(1);
		}
	printf("%f\n", count / (now() - start));
}

int main(int argc, char **argv) {
	if (argc < 4) {
		fputs("usage: stream-rate SIZE SECONDS PEER|receive [SETTING]...\n", stderr);
		return 2;
	}
	const size_t size = strtoul(argv[1], NULL, 10);
	char *patterns[] = {filled('a', size), filled('b', size)};
	struct weir_node *node = NULL;
	check(weir_node_open("127.0.0.1:0", (const char *const *)argv + 4, &node));
	if (strcmp(argv[3], "receive") == 0)
		receive(node, patterns, size);
	else
		send_for(strtod(argv[2], NULL), node, argv[3], patterns, size);
	check(weir_node_close(node));
	free(patterns[0]);
	free(patterns[1]);
	return 0;
}
