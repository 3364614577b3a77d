#include "control/lab/streams/session.h"

#include "dataplane/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

// After a signal, the two ends have this long to finish the measurement that is under way.
#define STOP_TIME (2 * SECOND)

bool session_may_wait(struct stream_session *session) {
	const int result = session->watched != NULL ? weir_stream_flush(session->watched) : 0;
	if (result < 0) {
		session_fail(session, result);
		return false;
	}
	if (session->stop->presses == 0)
		return true;
	if (session->give_up_at == 0)
		session->give_up_at = clock_now() + (session->answers != NULL ? STOP_TIME : 0);
	if (clock_now() < session->give_up_at)
		return true;
	if (session->stop->failure != NULL)
		*session->error = *session->stop->failure;
	else
		weir_fail(session->error, "stopped before the measurement had ended");
	return false;
}

int session_fail(struct stream_session *session, int result) {
	if (result == WEIR_IO_AGAIN)
		return -1; // session_may_wait has said why
	return (result == WEIR_IO_INVALID ? weir_reject
	                                  : weir_fail)(session->error, "%s", weir_io_error());
}

int session_grow_buffer(struct stream_session *session, size_t size) {
	if (session->buffer != NULL && size <= session->buffer_size)
		return 0;
	free(session->buffer);
	session->buffer_size = (size / 64 + 1) * 64;
	session->buffer = aligned_alloc(64, session->buffer_size);
	return session->buffer != NULL ? 0 : error_no_memory(session->error);
}

int session_send(
	struct stream_session *session, struct weir_stream *stream, size_t size, uint64_t number) {
	if (session_grow_buffer(session, size) < 0)
		return -1;
	work_write(session->buffer, size, number);
	return AWAIT(session, weir_stream_send(stream, session->buffer, size, WAIT_SLICE));
}

int session_check(
	struct stream_session *session, struct weir_message message, size_t size, uint64_t number) {
	if (message.size == size && work_check(message.data, size, number))
		return 0;
	return weir_fail(session->error, "message %" PRIu64 " is not what was sent", number);
}
