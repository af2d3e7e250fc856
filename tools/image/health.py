"""The image's health check: exit with 0 if the service in this container is ready."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

port = int(os.environ["TOPICTIDE_HTTP"].rpartition(":")[2])
if os.environ.get("TOPICTIDE_TLS_CERT"):
    # The certificate names the public host. Nothing secret is sent, and only over loopback.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection("127.0.0.1", port, context=context)
else:
    connection = HTTPConnection("127.0.0.1", port)
try:
    connection.request("GET", "/readyz")
    sys.exit(connection.getresponse().status != 200)
except OSError as error:
    sys.exit(str(error))
