"""A real Apache Kafka broker on loopback: `python -m tools.local_kafka [--port 9092]`."""

import argparse
import contextlib
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

from tools.kafka_jars import KafkaUnavailableError, fetch_jars, find_program

HOST = "127.0.0.1"
_START_SECONDS = 120
_READY = "Kafka Server started"
_JAVA_OPTIONS = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.retention.ms": -1,  # or records with old timestamps would be deleted as they arrive
    # A node that is started again waits for its former self's session to lapse.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
}


def free_port() -> int:
    """Below the range that the system hands out, or any connection could take it before its use."""
    for _ in range(100):
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise OSError(f"No port on {HOST} is free.")


class LocalKafka:
    """One KRaft node that keeps its data in `folder`, and never outlives this process.

    With `secure`, it also listens with TLS on `tls_address`, and with SASL (PLAIN and SCRAM) over
    TLS on `sasl_address`. Clients trust `certificate` and sign in as `user` with `password`.
    """

    def __init__(self, folder: Path, port: int | None = None, secure: bool = False) -> None:
        self.folder = folder.resolve()
        self.data = self.folder / "data"
        self.certificate = self.folder / "broker.pem"
        self.user, self.password = "topictide", secrets.token_hex(12)
        self._secure = secure
        self._ports = {"PLAINTEXT": port or free_port(), "CONTROLLER": free_port()}
        if secure:
            self._ports |= {"SSL": free_port(), "SASL_SSL": free_port()}
        self._properties = self.folder / "server.properties"
        self._log = self.folder / "broker.log"
        self._java = [find_program("java"), *_JAVA_OPTIONS, "-cp", f"{fetch_jars()}/*"]
        self._processes: list[subprocess.Popen[bytes]] = []  # the broker, then its guard

    @property
    def address(self) -> str:
        return f"{HOST}:{self._ports['PLAINTEXT']}"

    @property
    def tls_address(self) -> str:
        return f"{HOST}:{self._ports['SSL']}"

    @property
    def sasl_address(self) -> str:
        return f"{HOST}:{self._ports['SASL_SSL']}"

    @property
    def pid(self) -> int:
        return self._processes[0].pid

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the broker serves. After `stop`, it has the same data and ports."""
        if not self.data.exists():
            self._format()
        with self._log.open("wb") as log:
            command = [*self._java, "kafka.Kafka", str(self._properties)]
            broker = subprocess.Popen(command, stdout=log, stderr=log, process_group=0)
        # The guard's input closes when this process ends, however it ends.
        script = f"read _; kill -9 {broker.pid}"
        guard = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, process_group=0)
        self._processes = [broker, guard]
        deadline = time.monotonic() + _START_SECONDS
        while _READY not in (output := self._log.read_text(errors="replace")):
            if broker.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Kafka did not start. Its log ends:\n{output[-3000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Kill the broker. What it has written stays, as after any crash."""
        while self._processes:
            with self._processes.pop() as process:
                process.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        """Make the broker hang: its sockets stay open, and nothing answers."""
        self._processes[0].send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._processes[0].send_signal(signal.SIGCONT)

    def wait(self) -> int:
        return self._processes[0].wait()

    def _format(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        listeners = {name: f"{name}://{HOST}:{port}" for name, port in self._ports.items()}
        protocols = [f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in listeners]
        properties = _ONE_NODE | {
            "log.dirs": self.data,
            "listeners": ",".join(listeners.values()),
            "listener.security.protocol.map": ",".join(protocols),
            "controller.quorum.voters": f"1@{HOST}:{self._ports['CONTROLLER']}",
        }
        command = [*self._java, "kafka.tools.StorageTool", "format", "-c", str(self._properties)]
        command += ["--cluster-id", secrets.token_hex(11)]
        if self._secure:
            properties |= self._security()
            for bits in (256, 512):
                command += ["-S", f"SCRAM-SHA-{bits}=[name={self.user},password={self.password}]"]
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        _run(command)

    def _security(self) -> dict[str, object]:
        keystore = self.folder / "broker.p12"
        keytool = [find_program("keytool"), "-keystore", str(keystore), "-alias", "broker"]
        keytool += ["-storepass", self.password]
        _run([*keytool, "-genkeypair", "-keyalg", "EC", "-dname", "CN=b", "-ext", f"SAN=ip:{HOST}"])
        _run([*keytool, "-exportcert", "-rfc", "-file", str(self.certificate)])
        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{self.user}="{self.password}";'
        scram = f"{modules}.scram.ScramLoginModule required;"
        return {
            "ssl.keystore.location": keystore,
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.password": self.password,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        }


def _run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if "UnsupportedClassVersionError" in result.stderr:
        raise KafkaUnavailableError("Kafka needs Java 17 or later, and `java` is older.")
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(result.stdout + result.stderr)[-3000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a throwaway Kafka broker on loopback.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {port} ({error}). Choose another with --port.")
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="topictide-kafka-") as folder,
            LocalKafka(Path(folder), port) as broker,
        ):
            print(f"Kafka is on {broker.address}. Ctrl-C stops it and drops its data.", flush=True)
            sys.exit(f"Kafka ended with status {broker.wait()}.")
    except (KafkaUnavailableError, RuntimeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
