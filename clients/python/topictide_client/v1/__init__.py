"""Stubs generated from protos/topictide/v1."""
