package weir.flink;

import java.util.ArrayDeque;
import java.util.Queue;
import org.apache.flink.runtime.io.network.buffer.Buffer;

/**
 * Keeps a producer's backlog within the bytes that its consumer has asked for.
 *
 * Flink lets a task use ten buffers for a channel, and overfills the tenth with all the records
 * that one call of the operator emits. Under backpressure every new buffer is the tenth, so the
 * backlog would grow to ten calls' worth. Buffers that have been sent still count toward the ten
 * until they are recycled, so this class puts that off while the backlog is too large.
 *
 * The connection's lock guards it.
 */
final class SentBuffers {
	private static final int BUFFERS_PER_CHANNEL = 10;
	/** Any shorter, and the backlog would keep running out, which frees all ten buffers. */
	private static final int BACKLOG_MIN = 2;

	private final Queue<Buffer> held = new ArrayDeque<>();
	private final Overfill overfill = new Overfill();

	/** Before the buffer is sent. `asked` is the size that the consumer wants, or 0. */
	void add(Buffer buffer, int backlog, int asked) {
		if (buffer.isBuffer())
			overfill.observe(buffer.readableBytes());
		// With no backlog, nothing may follow until the task has a buffer to write in.
		if (backlog == 0)
			recycleAll();
		else if (
			buffer.isBuffer() && overfill.exceeds(asked) &&
			backlog >=
				Math.max(BACKLOG_MIN, overfill.scale(BUFFERS_PER_CHANNEL, asked)))
			held.add(buffer.retainBuffer());
		else if (!held.isEmpty())
			held.remove().recycleBuffer();
	}

	void recycleAll() {
		while (!held.isEmpty())
			held.remove().recycleBuffer();
	}
}
