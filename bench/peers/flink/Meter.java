import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts one task's records. For each number of seconds that comes through the named pipe "ask", a
 * thread measures all the tasks of this process for that long, and writes JSON to the pipe
 * "answer".
 */
final class Meter {
	private static final long WARM_UP_MS = 300;
	private static final List<Meter> ALL = new CopyOnWriteArrayList<>();
	private static final AtomicLong CHECKPOINTS = new AtomicLong();

	private final AtomicLong records = new AtomicLong();

	static {
		Thread thread = new Thread(Meter::serve, "meter");
		thread.setDaemon(true);
		thread.start();
	}

	Meter() {
		ALL.add(this);
	}

	void countRecord() {
		records.setOpaque(records.getPlain() + 1);
	}

	static void countCheckpoint() {
		CHECKPOINTS.incrementAndGet();
	}

	private static long total() {
		return ALL.stream().mapToLong(meter -> meter.records.get()).sum();
	}

	private static String measure(double seconds) throws InterruptedException {
		Thread.sleep(WARM_UP_MS);
		long checkpoints = CHECKPOINTS.get();
		long before = total();
		long start = System.nanoTime();
		Thread.sleep((long)(seconds * 1000));
		long rate = Math.round((total() - before) * 1e9 / (System.nanoTime() - start));
		return "{\"records_per_second\": %s, \"checkpoints\": %s}\n".formatted(
			rate, CHECKPOINTS.get() - checkpoints);
	}

	private static void serve() {
		try {
			while (true) {
				double seconds =
					Double.parseDouble(Files.readString(Path.of("ask")));
				Files.writeString(Path.of("answer"), measure(seconds));
			}
		} catch (IOException | InterruptedException cause) {
			throw new IllegalStateException(cause);
		}
	}
}
