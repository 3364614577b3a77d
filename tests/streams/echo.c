// stream-echo ADDRESS [SETTING]...: prints its address, and then answers each stream with one of
// the same name and messages. It is an event loop that waits only in poll().
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir-transport.h>

struct echo {
	struct weir_stream *in;
	struct weir_stream *out;
	struct weir_message message;
	bool unsent; // `message` still has to be sent
};

static void check(int result) {
	if (result < 0)
		errx(1, "%s", weir_io_error());
}

static struct echo *echo_new(struct weir_node *node, struct weir_stream *in) {
	struct weir_stream_info *info = weir_stream_info(in);
	struct echo *echo = calloc(1, sizeof(*echo));
	if (echo == NULL)
		err(1, "calloc");
	echo->in = in;
	check(weir_stream_open(node, info->peer, info->name, info->name_size, &echo->out));
	info->data = weir_stream_info(echo->out)->data = echo;
	return echo;
}

static void advance(struct echo *echo) {
	int result = WEIR_IO_OK;
	while (result == WEIR_IO_OK) {
		result = echo->unsent
			? weir_stream_send(echo->out, echo->message.data, echo->message.size, 0)
			: weir_stream_receive(echo->in, &echo->message, 0);
		echo->unsent ^= result == WEIR_IO_OK;
	}
	if (result == WEIR_IO_AGAIN)
		return;
	if (result == WEIR_IO_END)
		weir_stream_finish(echo->out);
	weir_stream_close(echo->in);
	weir_stream_close(echo->out);
	free(echo);
}

int main(int argc, char **argv) {
	struct weir_node *node = NULL;
	if (argc < 2)
		errx(2, "usage: stream-echo ADDRESS [SETTING]...");
	check(weir_node_open(argv[1], (const char *const *)argv + 2, &node));
	struct pollfd ready = {weir_node_fd(node), POLLIN};
	check(ready.fd);
	puts(weir_node_address(node));
	fflush(stdout);
	while (poll(&ready, 1, -1) > 0) {
		for (struct weir_stream *stream; weir_node_next(node, &stream, 0) == WEIR_IO_OK;) {
			struct echo *echo = weir_stream_info(stream)->data;
			advance(echo != NULL ? echo : echo_new(node, stream));
		}
	}
	err(1, "poll");
}
