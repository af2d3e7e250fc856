"""The gRPC server: it converts and delegates."""
