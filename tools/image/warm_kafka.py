"""Compile the kernel that unpacks Kafka's batches, which the main job never reaches."""

from kafka.record import MemoryRecords, MemoryRecordsBuilder

from topictide.streams.kafka.fetching import unpack

builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1024)
builder.append(0, None, b"{}")
builder.close()
unpack(MemoryRecords(bytes(builder.buffer())).next_batch())
