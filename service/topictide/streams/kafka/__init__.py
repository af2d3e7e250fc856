"""Reading documents from Kafka, and sending results to it."""
