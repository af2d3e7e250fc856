"""The client of topictide."""

from topictide_client.client import Client
from topictide_client.connection import Tls
from topictide_client.v1.topic_service_pb2 import Document

__all__ = ["Client", "Document", "Tls"]
