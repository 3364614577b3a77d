import java.io.IOException;
import org.apache.flink.api.common.serialization.SerializerConfig;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.java.typeutils.GenericTypeInfo;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * A record, with the cheapest serializer that Flink allows: the filler is written straight from a
 * table and skipped on arrival, and no object is made.
 */
@SuppressWarnings("serial")
final class Item {
	static final int HEAD = 16;

	long key;
	long stamp;

	static final class Type extends GenericTypeInfo<Item> {
		private final int size;

		Type(int size) {
			super(Item.class);
			this.size = size;
		}

		@Override
		public TypeSerializer<Item> createSerializer(SerializerConfig config) {
			return new Serializer(size);
		}
	}

	private static final class Serializer extends TypeSerializer<Item> {
		private final byte[] filler;
		private transient Item reused;

		Serializer(int size) {
			filler = new byte[size - HEAD];
		}

		@Override
		public void serialize(Item item, DataOutputView out) throws IOException {
			out.writeLong(item.key);
			out.writeLong(item.stamp);
			if (filler.length > 0)
				out.write(filler);
		}

		@Override
		public Item deserialize(Item item, DataInputView in) throws IOException {
			item.key = in.readLong();
			item.stamp = in.readLong();
			in.skipBytesToRead(filler.length);
			return item;
		}

		// The network stack calls this one even with object reuse on.
		@Override
		public Item deserialize(DataInputView in) throws IOException {
			if (reused == null)
				reused = new Item();
			return deserialize(reused, in);
		}

		@Override
		public int getLength() {
			return HEAD + filler.length;
		}

		@Override
		public boolean isImmutableType() {
			return false;
		}

		@Override
		public Serializer duplicate() {
			return new Serializer(getLength());
		}

		@Override
		public Item createInstance() {
			return new Item();
		}

		@Override
		public Item copy(Item from) {
			return copy(from, new Item());
		}

		@Override
		public Item copy(Item from, Item to) {
			to.key = from.key;
			to.stamp = from.stamp;
			return to;
		}

		@Override
		public void copy(DataInputView in, DataOutputView out) throws IOException {
			out.write(in, getLength());
		}

		@Override
		public boolean equals(Object other) {
			return other instanceof Serializer that && that.getLength() == getLength();
		}

		@Override
		public int hashCode() {
			return getLength();
		}

		@Override
		public TypeSerializerSnapshot<Item> snapshotConfiguration() {
			throw new UnsupportedOperationException("items are never kept in state");
		}
	}
}
