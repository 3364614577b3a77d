package weir.flink;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.io.network.buffer.Buffer;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.runtime.io.network.buffer.BufferRecycler;
import org.apache.flink.runtime.io.network.buffer.FreeingBufferRecycler;
import org.apache.flink.runtime.io.network.buffer.NetworkBuffer;
import org.apache.flink.runtime.io.network.partition.consumer.RemoteInputChannel;

/**
 * The consumer's end of a channel. Each credit is one of Flink's buffers. A message is copied into
 * that buffer, unless it is in shared memory: the task then reads it where it lies, and the buffer
 * is only set aside meanwhile, so that Flink's limits and metrics hold.
 */
final class ChannelReceiver {
	private static final DataType[] DATA_TYPES = DataType.values();
	/** A shorter message is cheaper to copy than to hold a frame for. */
	private static final int IN_PLACE_MIN = 4096;
	/** `recentBacklog` falls by one after this many buffers. */
	private static final int BACKLOG_DECAY = 16;
	/** A channel never gets more than its gate's floating buffers. */
	private static final int RECENT_BACKLOG_MAX = 8;

	final int number;
	final RemoteInputChannel channel;
	private final ConsumerConnection connection;

	// The connection's lock guards these two.
	/** Credit of which the producer has not been told. */
	private int owed;
	/** Credit that it has been told of, and whose buffer the task has not finished with. */
	private int lent;

	private volatile int bufferSize;
	private int recentBacklog;
	private final Overfill overfill = new Overfill();

	ChannelReceiver(ConsumerConnection connection, int number, RemoteInputChannel channel) {
		this.connection = connection;
		this.number = number;
		this.channel = channel;
		lent = channel.getInitialCredit();
	}

	/** Returns whether the producer has to be told. */
	boolean changeBufferSize(int size) {
		boolean changed = size != bufferSize;
		bufferSize = size;
		return changed;
	}

	void askAgain() {
		bufferSize = 0;
		channel.onFailedPartitionRequest();
	}

	// ---- Credit ----

	/** Returns whether none was owed before, and some is now. */
	boolean addOwed(int count) {
		owed += count;
		return count > 0 && owed == count;
	}

	/** Credit waits until it is a third of the channel's buffers, which saves messages. */
	boolean isCreditDue() {
		return owed > 0 && 2 * owed >= lent;
	}

	int takeOwed() {
		int count = owed;
		lent += count;
		owed = 0;
		return count;
	}

	/** For a channel without exclusive buffers, whose credit lapses at an aligned barrier. */
	void forgetCredit() {
		owed = lent = 0;
	}

	/**
	 * Flink lends floating buffers for the producer's backlog. A producer that keeps up has
	 * none, and would then lose the buffers that let it keep up. Nor can its backlog grow
	 * large, as its own buffers are few. So a channel that has had any backlog asks for all the
	 * floating buffers, and then slowly for fewer. Flink gives them to the channels that ask in
	 * turn.
	 */
	private int backlogToReport(int backlog, int sequenceNumber) {
		if (channel.getInitialCredit() == 0)
			return backlog;
		if (backlog > 0)
			recentBacklog = RECENT_BACKLOG_MAX;
		else if (recentBacklog > 0 && sequenceNumber % BACKLOG_DECAY == 0)
			recentBacklog--;
		return Math.max(recentBacklog, backlog);
	}

	/**
	 * With overfilled buffers, the channel asks for fewer, so that they hold no more in all.
	 */
	private int allowForOverfilling(int backlog, int size) {
		overfill.observe(size);
		int asked = bufferSize;
		int exclusive = channel.getInitialCredit();
		if (exclusive == 0 || !overfill.exceeds(asked))
			return backlog;
		return Math.max(0, overfill.scale(backlog + exclusive, asked) - exclusive);
	}

	// ---- Buffers ----

	/** A credit that is in use. It comes back when the task has recycled all of its pieces. */
	private final class Loan implements BufferRecycler {
		private final Buffer buffer;
		private final AtomicInteger users = new AtomicInteger(1);
		/** The message, if that is read in place. */
		private long kept;
		private int keptSize;

		Loan(Buffer buffer) {
			this.buffer = buffer;
		}

		/** Returns where the task is to read the bytes. */
		ByteBuffer place(ByteBuffer bytes, long handle) throws IOException {
			int size = bytes.remaining();
			if (size > buffer.getMaxCapacity())
				throw new IOException(
					"a buffer of " + size + " bytes has come from " +
					connection.peer +
					": all TaskManagers need the same taskmanager.memory.segment-size");
			if (handle == 0 || size < IN_PLACE_MIN || !connection.node.tryToHold(size))
				return buffer.getNioBuffer(0, size).put(bytes).flip();
			kept = handle;
			keptSize = size;
			return bytes;
		}

		@Override
		public void recycle(MemorySegment piece) {
			if (users.decrementAndGet() > 0)
				return;
			if (kept != 0) {
				Native.release(kept);
				connection.node.letGo(keptSize);
			}
			synchronized (connection) {
				lent = Math.max(0, lent - 1);
			}
			try {
				buffer.recycleBuffer();
			} catch (RuntimeException cause) {
				// Flink raises the channel's own error here.
				channel.onError(cause);
			}
			connection.announceCreditIfDue(ChannelReceiver.this);
		}
	}

	/** Takes a BUFFER message. Returns whether it has taken over the handle `kept`. */
	boolean receiveBuffer(ByteBuffer fields, long kept) {
		Loan loan = null;
		try {
			DataType type = DATA_TYPES[fields.get()];
			boolean compressed = fields.getShort() != 0;
			int sequenceNumber = fields.getInt();
			int backlog = fields.getInt();
			int subpartition = fields.getInt();
			int pieces = fields.getInt();
			ByteBuffer sizes = take(fields, Math.multiplyExact(pieces, Integer.BYTES));
			ByteBuffer bytes = fields;
			if (type.isBuffer()) {
				Buffer buffer = channel.requestBuffer();
				if (buffer == null)
					throw new IOException("a buffer has come without credit");
				loan = new Loan(buffer);
				backlog = allowForOverfilling(
					backlogToReport(backlog, sequenceNumber),
					fields.remaining());
				if (!fields.hasRemaining()) {
					channel.onEmptyBuffer(sequenceNumber, backlog);
					return false;
				}
				bytes = loan.place(fields, kept);
			}
			for (int i = 0; i < pieces; i++)
				channel.onBuffer(
					piece(take(bytes, sizes.getInt()), type, compressed, loan),
					sequenceNumber + i, i == pieces - 1 ? backlog : -1,
					subpartition);
		} catch (IOException | RuntimeException cause) {
			if (!channel.isReleased())
				channel.onError(cause);
		} finally {
			if (loan != null)
				loan.recycle(null);
		}
		return loan != null && loan.kept != 0;
	}

	private static ByteBuffer take(ByteBuffer from, int size) {
		ByteBuffer first = from.slice().limit(size).slice();
		from.position(from.position() + size);
		return first;
	}

	/** An event has no loan, and is copied to the heap. */
	private static Buffer
	piece(ByteBuffer bytes, DataType type, boolean compressed, Loan loan) {
		int size = bytes.remaining();
		if (loan != null) {
			loan.users.incrementAndGet();
			return new NetworkBuffer(
				MemorySegmentFactory.wrapOffHeapMemory(bytes), loan, type,
				compressed, size);
		}
		byte[] copy = new byte[size];
		bytes.get(copy);
		return new NetworkBuffer(
			MemorySegmentFactory.wrap(copy), FreeingBufferRecycler.INSTANCE, type,
			compressed, size);
	}
}
