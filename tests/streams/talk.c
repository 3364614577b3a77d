// stream-talk ADDRESS PEER [SETTING]...: succeeds if a stream-echo at PEER returns messages of many
// sizes unharmed.
#include "tests/streams/pattern.h"

#include <err.h>

#define PATIENCE INT64_C(20000000000)

static int check(int result) {
	if (result < 0)
		errx(1, "%s", result == WEIR_IO_AGAIN ? "timed out" : weir_io_error());
	return result;
}

int main(int argc, char **argv) {
	static char buffer[3 << 20];
	struct weir_node *node = NULL;
	struct weir_stream *out = NULL, *in = NULL;
	struct weir_message message;
	if (argc < 3)
		errx(2, "usage: stream-talk ADDRESS PEER [SETTING]...");
	check(weir_node_open(argv[1], (const char *const *)argv + 3, &node));
	check(weir_stream_open(node, argv[2], "talk", 4, &out));
	for (size_t size = 0; size <= sizeof(buffer); size += size / 2 + 1) {
		check(weir_stream_send(out, pattern_fill(buffer, size, size), size, PATIENCE));
		if (in == NULL)
			check(weir_node_accept(node, &in, PATIENCE));
		if (check(weir_stream_receive(in, &message, PATIENCE)) != WEIR_IO_OK ||
		    !pattern_matches(message, size, size))
			errx(1, "the message of %zu bytes came back changed", size);
	}
	check(weir_stream_finish(out));
	if (check(weir_stream_receive(in, &message, PATIENCE)) != WEIR_IO_END)
		errx(1, "more came back than was sent");
	return check(weir_node_close(node));
}
