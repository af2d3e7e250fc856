"""Sources of records, their decoding, and the Kafka sink."""
