import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;
import weir.flink.BacklogTrial;

/**
 * The tests' application, which saves each job a JVM of its own. It reads a job's name and settings
 * from the named pipe "order", and writes "ok" or "failed", and then lines, to the pipe "answer".
 */
public final class Orders {
	private Orders() {
	}

	public static void main(String[] arguments) throws Exception {
		while (true) {
			List<String> words = Files.readAllLines(Path.of("order"));
			Configuration settings = new Configuration();
			for (String word : words.subList(1, words.size()))
				settings.setString(word.split("=", 2)[0], word.split("=", 2)[1]);
			List<String> lines = new ArrayList<>();
			try {
				run(words.get(0), settings)
					.forEachRemaining(row -> lines.add(row.toString()));
				Collections.sort(lines);
				lines.add(0, "ok");
			} catch (Exception cause) {
				lines.clear();
				lines.addAll(List.of(
					"failed", ExceptionUtils.stringifyException(cause)));
			}
			Files.write(Path.of("answer"), lines);
		}
	}

	private static Iterator<?> run(String name, Configuration settings) throws Exception {
		if (name.equals("start-shuffle"))
			return List.of(LoneShuffle.startAndClose(settings)).iterator();
		if (name.equals("backlog"))
			return List
				.of(BacklogTrial.run(
					Integer.parseInt(settings.getString("test.size", ""))))
				.iterator();
		StreamExecutionEnvironment job =
			StreamExecutionEnvironment.getExecutionEnvironment(settings);
		switch (name) {
		case "window":
			return Queries.window(job).executeAndCollect();
		case "join":
			return Queries.join(job);
		case "salted":
			return Queries.salted(job).executeAndCollect();
		case "batch":
			return Queries.batch(job).executeAndCollect();
		case "broadcast":
			return Queries.broadcast(job).executeAndCollect();
		case "task-events":
			return TaskEvents.count(job).executeAndCollect();
		case "kafka":
			Queries.kafka(job, settings);
			return List.of(job.executeAsync().getJobExecutionResult().get().getJobID())
				.iterator();
		case "endless":
			Endless.define(job, settings);
			return List.of(job.executeAsync().getJobID()).iterator();
		default:
			throw new IllegalArgumentException("there is no job " + name);
		}
	}
}
