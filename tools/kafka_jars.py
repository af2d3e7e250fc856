"""Apache Kafka's jars, fetched through Maven once and kept in the user's cache folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

VERSION = "4.3.2"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>topictide</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class KafkaUnavailableError(Exception):
    """This machine lacks something that a local broker needs."""


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise KafkaUnavailableError(
            f"A local Kafka broker needs Java 17 or later and Maven, and `{name}` is not on PATH."
        )
    return path


def fetch_jars() -> Path:
    """The folder of jars. It appears in one rename, so it is whole if it is there at all."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "topictide"
    jars = cache / f"kafka-{VERSION}"
    if jars.is_dir():
        return jars
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        Path(scratch, "pom.xml").write_text(_POM)
        command = [find_program("mvn"), "-B", "-q", _COPY, "-DoutputDirectory=jars"]
        maven = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if maven.returncode:
            output = (maven.stdout + maven.stderr)[:1000]
            raise KafkaUnavailableError(f"Maven could not fetch Kafka {VERSION}:\n{output}")
        try:
            Path(scratch, "jars").rename(jars)
        except OSError:
            if not jars.is_dir():  # else another run got there first
                raise
    return jars
