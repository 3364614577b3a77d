package weir.flink;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.runtime.io.network.NetworkSequenceViewReader;
import org.apache.flink.runtime.io.network.buffer.Buffer.DataType;
import org.apache.flink.runtime.io.network.partition.BufferAvailabilityListener;
import org.apache.flink.runtime.io.network.partition.PartitionNotFoundException;
import org.apache.flink.runtime.io.network.partition.PartitionRequestListener;
import org.apache.flink.runtime.io.network.partition.PipelinedSubpartitionView;
import org.apache.flink.runtime.io.network.partition.ProducerFailedException;
import org.apache.flink.runtime.io.network.partition.ResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.ResultSubpartition.BufferAndBacklog;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionIndexSet;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView;
import org.apache.flink.runtime.io.network.partition.ResultSubpartitionView.AvailabilityWithBacklog;
import org.apache.flink.runtime.io.network.partition.consumer.InputChannelID;
import org.apache.flink.util.ExceptionUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The producer's end of a channel: it sends a subpartition's buffers, as far as credit allows. A
 * task that has credit sends its own buffer as soon as it has filled it, while that is still in its
 * cache.
 *
 * The connection's lock guards the fields. A task may ask for that lock while it holds its
 * partition's, so the calls that take the partition's lock are made without it.
 */
final class ChannelSender implements BufferAvailabilityListener, PartitionRequestListener {
	private static final Logger LOG = LoggerFactory.getLogger(ChannelSender.class);
	/**
	 * A buffer this large comes from a busy task, so its last packet is left for the next
	 * buffer to fill. The node sends that packet anyway after weir.buffers.flush-timeout.
	 */
	private static final int BUSY_SIZE = 16 * 1024;

	private final ProducerConnection connection;
	private final int channel;
	private final ResultPartitionID partition;
	private final ResultSubpartitionIndexSet subpartitions;
	private final int onlySubpartition;
	private final boolean hasExclusiveBuffers;
	private final InputChannelID listenerId = new InputChannelID();
	private final long requestedAt = System.currentTimeMillis();
	private final AtomicBoolean scheduled = new AtomicBoolean();
	private final SentBuffers sent = new SentBuffers();

	/** Null until the producing task has made the partition. */
	private volatile ResultSubpartitionView view;
	private int credit;
	/** As the consumer has asked, or 0. */
	private int bufferSize;
	private boolean awaitsTurn;
	private boolean ended;

	ChannelSender(
		ProducerConnection connection, int channel, ResultPartitionID partition,
		ResultSubpartitionIndexSet subpartitions, int credit) {
		this.connection = connection;
		this.channel = channel;
		this.partition = partition;
		this.subpartitions = subpartitions;
		this.credit = credit;
		onlySubpartition =
			subpartitions.size() == 1 ? subpartitions.values().iterator().next() : -1;
		hasExclusiveBuffers = credit > 0;
	}

	// ---- Finding the partition ----

	void open() {
		try {
			connection.partitions
				.createSubpartitionViewOrRegisterListener(
					partition, subpartitions, this, this)
				.ifPresent(this::adopt);
		} catch (IOException | RuntimeException cause) {
			fail(cause);
		}
	}

	@Override
	public void notifyPartitionCreated(ResultPartition created) {
		try {
			adopt(created.createSubpartitionView(subpartitions, this));
		} catch (IOException | RuntimeException cause) {
			fail(cause);
		}
	}

	private void adopt(ResultSubpartitionView created) {
		boolean wanted;
		synchronized (connection) {
			wanted = !ended;
			if (wanted && bufferSize > 0)
				created.notifyNewBufferSize(bufferSize);
			if (wanted)
				view = created;
		}
		if (wanted)
			sendLater();
		else
			releaseView(created);
	}

	@Override
	public void notifyPartitionCreatedTimeout() {
		// Flink may hold the lock on all its partitions here.
		connection.node.later(() -> fail(new PartitionNotFoundException(partition)));
	}

	@Override
	public void releaseListener() {
		connection.partitions.releasePartitionRequestListener(this);
	}

	@Override
	public long getCreateTimestamp() {
		return requestedAt;
	}

	@Override
	public ResultPartitionID getResultPartitionId() {
		return partition;
	}

	@Override
	public InputChannelID getReceiverId() {
		return listenerId;
	}

	@Override
	public NetworkSequenceViewReader getViewReader() {
		throw new UnsupportedOperationException("only Netty's handlers have such a reader");
	}

	// ---- Sending ----

	@Override
	public void notifyDataAvailable(ResultSubpartitionView source) {
		// The other kinds of view call this with their own locks held.
		if (view instanceof PipelinedSubpartitionView)
			send();
		else
			sendLater();
	}

	@Override
	public void notifyPriorityEvent(int sequenceNumber) {
		notifyDataAvailable(view);
	}

	private void sendLater() {
		if (!scheduled.getAndSet(true))
			connection.node.later(() -> {
				scheduled.set(false);
				send();
			});
	}

	void takeTurn() {
		awaitsTurn = false;
		send();
	}

	private void send() {
		synchronized (connection) {
			try {
				if (view != null && !ended && !awaitsTurn)
					sendAvailable();
			} catch (IOException | RuntimeException cause) {
				fail(cause);
			}
		}
	}

	private void sendAvailable() throws IOException {
		AvailabilityWithBacklog available = view.getAvailabilityAndBacklog(credit > 0);
		if (!available.isAvailable() && available.getBacklog() > 0 && credit == 0 &&
		    !hasExclusiveBuffers)
			connection.send(
				Message.of(Protocol.BACKLOG, channel, available.getBacklog()));
		for (boolean more = available.isAvailable(); more; more = sendNext()) {
			if (connection.isFull()) {
				awaitsTurn = true;
				connection.await(this);
				return;
			}
		}
	}

	/** Returns whether another buffer may follow at once. */
	private boolean sendNext() throws IOException {
		int subpartition = onlySubpartition >= 0 ? onlySubpartition
							 : view.peekNextBufferSubpartitionId();
		BufferAndBacklog next = view.getNextBuffer();
		if (next == null) {
			if (view.isReleased() && view.getFailureCause() != null)
				fail(view.getFailureCause());
			return false;
		}
		if (next.buffer().isBuffer())
			credit--;
		DataType following = next.getNextDataType();
		boolean more = following.isEvent() || (following.isBuffer() && credit > 0);
		boolean flush = !more && next.buffer().readableBytes() < BUSY_SIZE;
		if (view instanceof PipelinedSubpartitionView)
			sent.add(next.buffer(), next.buffersInBacklog(), bufferSize);
		connection.send(Message.ofBuffer(channel, subpartition, next), flush);
		return more;
	}

	// ---- What the consumer says ----

	void addCredit(int count) {
		synchronized (connection) {
			credit += count;
			send();
		}
	}

	void resume() {
		synchronized (connection) {
			// The consumer gave this channel's floating buffers back at the barrier.
			if (!hasExclusiveBuffers)
				credit = 0;
			view.resumeConsumption();
			send();
		}
	}

	void setBufferSize(int size) {
		synchronized (connection) {
			bufferSize = size;
			if (view != null)
				view.notifyNewBufferSize(size);
		}
	}

	void acknowledgeAllProcessed() {
		view.acknowledgeAllDataProcessed();
	}

	void requireSegment(int subpartition, int segment) {
		if (view != null)
			view.notifyRequiredSegmentId(subpartition, segment);
	}

	// ---- The end ----

	/** Tells the consumer, which then cancels the channel or asks for it again. */
	void fail(Throwable cause) {
		byte type = cause instanceof PartitionNotFoundException ? Protocol.NOT_FOUND
			: cause instanceof ProducerFailedException      ? Protocol.PRODUCER_FAILED
									: Protocol.FAILED;
		synchronized (connection) {
			if (!ended)
				connection.send(Message.of(
					type, channel,
					StandardCharsets.UTF_8.encode(
						ExceptionUtils.stringifyException(cause))));
			ended = true;
		}
	}

	void release() {
		synchronized (connection) {
			ended = true;
			sent.recycleAll();
		}
		releaseListener();
		if (view != null)
			releaseView(view);
	}

	private void releaseView(ResultSubpartitionView unwanted) {
		try {
			unwanted.releaseAllResources();
		} catch (IOException | RuntimeException cause) {
			LOG.warn("A subpartition of {} was not released", partition, cause);
		}
	}
}
