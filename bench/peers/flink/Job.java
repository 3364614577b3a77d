import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.operators.SlotSharingGroup;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.typeutils.ValueTypeInfo;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/**
 * The work of ../work.h as a Flink job. With a record size as its argument, one task makes records
 * and eight read their keys; with "sum", one task adds up their stamps by key.
 */
@SuppressWarnings("serial")
public final class Job {
	private static final int CHANNELS = 8;
	private static final int KEYS = 1_000_000;
	private static final int BATCH = 256;

	/** Turns each number into a batch, so that the source's own cost does not count. */
	private static final class Make implements FlatMapFunction<Long, Item> {
		@Override
		public void flatMap(Long batch, Collector<Item> out) {
			Item item = new Item();
			for (int i = 0; i < BATCH; i++) {
				item.stamp = batch * BATCH + i;
				item.key = item.stamp % KEYS;
				out.collect(item);
			}
		}
	}

	private static final class Read extends RichFlatMapFunction<Item, Void> {
		private transient Meter meter;
		private long keySum;

		@Override
		public void open(OpenContext context) {
			meter = new Meter();
		}

		@Override
		public void flatMap(Item item, Collector<Void> out) {
			keySum += item.key;
			meter.countRecord();
		}
	}

	private static final class Sum
		extends RichFlatMapFunction<Item, Void> implements CheckpointListener {
		private transient Meter meter;
		private transient ValueState<LongValue> sums;

		@Override
		public void open(OpenContext context) {
			meter = new Meter();
			sums = getRuntimeContext().getState(new ValueStateDescriptor<>(
				"sums", ValueTypeInfo.LONG_VALUE_TYPE_INFO));
		}

		// Heap state may be changed in place, which saves a second lookup.
		@Override
		public void flatMap(Item item, Collector<Void> out) throws Exception {
			LongValue sum = sums.value();
			if (sum == null)
				sums.update(new LongValue(item.stamp));
			else
				sum.setValue(sum.getValue() + item.stamp);
			meter.countRecord();
		}

		@Override
		public void notifyCheckpointComplete(long id) {
			Meter.countCheckpoint();
		}
	}

	private static SlotSharingGroup.Builder slot(String name) {
		return SlotSharingGroup.newBuilder(name).setCpuCores(0.1).setTaskHeapMemoryMB(1);
	}

	public static void main(String[] arguments) throws Exception {
		boolean sums = arguments[0].equals("sum");
		int recordSize = sums ? Item.HEAD : Integer.parseInt(arguments[0]);
		StreamExecutionEnvironment job =
			StreamExecutionEnvironment.getExecutionEnvironment();
		if (sums)
			job.enableCheckpointing(1000).setMaxParallelism(1);
		// Each TaskManager has only one of these kinds of memory, which places the tasks.
		SlotSharingGroup sender = slot("sender").setTaskOffHeapMemoryMB(1).build();
		SlotSharingGroup receiver = slot("receiver").setManagedMemoryMB(1).build();

		DataStream<Item> items = job.fromSequence(0, Long.MAX_VALUE / BATCH)
						 .slotSharingGroup(sender)
						 .flatMap(new Make(), new Item.Type(recordSize))
						 .keyBy(item -> item.key, Types.LONG);
		if (sums) {
			items.flatMap(new Sum(), Types.VOID).slotSharingGroup(receiver);
		} else {
			// As a plain stream, it spares the readers the upkeep of a current key.
			new DataStream<>(job, items.getTransformation())
				.flatMap(new Read(), Types.VOID)
				.setParallelism(CHANNELS)
				.slotSharingGroup(receiver);
		}
		job.execute();
	}
}
