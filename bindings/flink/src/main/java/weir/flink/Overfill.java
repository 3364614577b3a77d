package weir.flink;

/**
 * How much larger a channel's buffers are than its consumer has asked for. A producer under
 * backpressure overfills a buffer with all the records that one call of its operator emits.
 */
final class Overfill {
	private static final int SIZES_AVERAGED = 8;

	/** A moving average. */
	private int usualSize;

	void observe(int size) {
		usualSize += (size - usualSize) / SIZES_AVERAGED;
	}

	/** `asked` is 0 if the consumer has not asked for a size. */
	boolean exceeds(int asked) {
		return asked != 0 && usualSize > asked;
	}

	/** How many of the usual buffers hold as much as `count` of the size that was asked for. */
	int scale(int count, int asked) {
		return (int)((long)count * asked / usualSize);
	}
}
