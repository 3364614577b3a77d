package weir.flink;

import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.io.network.buffer.Buffer;
import org.apache.flink.runtime.io.network.buffer.NetworkBuffer;

/** Drives SentBuffers with a producer that fills a buffer whenever it has fewer than ten. */
public final class BacklogTrial {
	private static final int ASKED = 1024;

	private final SentBuffers sent = new SentBuffers();
	private int inUse;
	private int backlog;

	private BacklogTrial() {
	}

	/**
	 * The longest backlog after a while, and the buffers in use once the producer has stopped.
	 */
	public static String run(int bufferSize) {
		BacklogTrial trial = new BacklogTrial();
		int longest = 0;
		for (int i = 0; i < 200; i++) {
			trial.produce();
			if (i >= 100)
				longest = Math.max(longest, trial.backlog);
			trial.send(bufferSize);
		}
		while (trial.backlog > 0)
			trial.send(bufferSize);
		return longest + " " + trial.inUse;
	}

	private void produce() {
		backlog += 10 - inUse;
		inUse = 10;
	}

	private void send(int size) {
		if (backlog == 0)
			throw new IllegalStateException("the producer has no buffer to write in");
		Buffer buffer = new NetworkBuffer(
			MemorySegmentFactory.allocateUnpooledSegment(size), segment -> inUse--);
		buffer.setSize(size);
		sent.add(buffer, --backlog, ASKED);
		buffer.recycleBuffer();
	}
}
