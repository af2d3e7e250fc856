"""Every setting. Flags win over TOPICTIDE_* variables, and those over the TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from topictide.errors import InvalidInputError
from topictide.slicing import Calendar, parse_width


def _split_commas(value: str | list[str]) -> list[str]:
    parts = value if isinstance(value, list) else [value]
    return [name.strip() for part in parts for name in str(part).split(",") if name.strip()]


def _split_pairs(value: str | list[str] | dict[str, Any], separator: str = ",") -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    parts = map(str, value if isinstance(value, list) else [value])
    pairs = [pair.partition("=") for part in parts for pair in part.split(separator) if pair]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise ValueError("write it as NAME=VALUE")
    return {name.strip(): given.strip() for name, _, given in pairs}


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Method = Literal[
    "collapsed", "variational", "gibbs", "plain-gibbs", "plsa", "correlated", "mixture", "unigram"
]
Regularizer = Literal["decorrelate", "sparse-words", "sparse-topics", "smooth"]
Strength = Annotated[float, Field(ge=0, le=1)]
_ModalityName = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,64}$")]
_Weights = dict[_ModalityName, Annotated[float, Field(ge=0.001, le=1000)]]
_Seeds = dict[Annotated[str, Field(max_length=200)], Annotated[Names, Field(min_length=1)]]
_Levels = list[Annotated[int, Field(ge=1)]]


class Settings(BaseSettings):
    """Settings as given. `model_fields_set` tells what the user chose from what is a default."""

    model_config = SettingsConfigDict(env_prefix="TOPICTIDE_", extra="forbid", frozen=True)

    state: Path = Path("state")

    # The model. A state remembers these.
    topics: int = Field(50, ge=1, le=2000)
    slice: str | None = None
    timezone: str = "UTC"
    seed: int = Field(0, ge=0)
    language: Names = ["en"]
    stop_words: Names = []
    alpha: float | None = Field(None, ge=1e-9, le=1e3)
    beta: float | None = Field(None, ge=1e-9, le=1e3)
    max_words: int = Field(100_000, ge=100, le=5_000_000)
    half_life: float = Field(1.0, ge=0.1, le=1000)
    phrases: bool = True
    method: Method = "collapsed"
    samples: Literal["average", "best"] = "average"

    # The topics' shape. A state remembers these too.
    modality: Annotated[_Weights, NoDecode, BeforeValidator(_split_pairs)] = Field(
        {}, max_length=16
    )
    regularize: Annotated[dict[Regularizer, Strength], NoDecode, BeforeValidator(_split_pairs)] = {}
    background: int = Field(0, ge=0)
    seed_topic: Annotated[_Seeds, NoDecode, BeforeValidator(lambda v: _split_pairs(v, ";"))] = {}
    levels: Annotated[_Levels, NoDecode, BeforeValidator(_split_commas)] = Field([], max_length=4)
    parent_strength: Strength = 0.1
    index: int = Field(0, ge=0, le=1_000_000)

    # Records. A state remembers these too.
    text_field: Names = ["text"]
    time_field: str = "timestamp"
    id_field: str = "id"
    date_order: Literal["dmy", "mdy"] | None = None
    repeat_window: int = Field(250_000, ge=0, le=50_000_000)
    first_version_only: bool = False
    store_text: bool = True
    text_retention_days: float = Field(30, gt=0)

    # One run.
    threads: int | None = Field(None, ge=1, le=256)
    passes: int | None = Field(None, ge=1, le=10_000)
    file: Path | None = None
    checkpoint_seconds: float = Field(60, gt=0)
    full_slices: int = Field(512, ge=4)

    # Kafka.
    kafka: str | None = None
    kafka_topic: Names = []
    kafka_format: Literal["json", "text", "protobuf", "avro"] = "json"
    kafka_group: str | None = None
    kafka_start: Literal["earliest", "latest"] = "earliest"
    kafka_options: dict[str, Any] = Field({}, repr=False)
    schema_registry: SecretStr | None = None
    events_topic: str | None = None
    mixtures_topic: str | None = None
    dead_letter_topic: str | None = None

    # Serving.
    grpc: str = "127.0.0.1:50051"
    http: str = "127.0.0.1:8080"
    max_calls: int = Field(32, ge=1, le=1024)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    # Past one machine.
    publish: SecretStr | None = None
    replica_of: SecretStr | None = None
    store_options: dict[str, Any] = Field({}, repr=False)
    ray: str | None = None
    workers: int | None = Field(None, ge=1, le=10_000)

    # Access. The command line also uses these to call a service.
    require_token: bool | None = None
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    allowed_hosts: Names = []
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    server: str | None = None
    tls: bool = False
    tls_ca: Path | None = None
    timeout: float = Field(30, gt=0, le=86_400)

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.slice or "1d", self.timezone)

    @field_validator("slice")
    @classmethod
    def _known_width(cls, width: str | None) -> str | None:
        if width is not None:
            parse_width(width)
        return width

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            raise ValueError("use an IANA name, such as Europe/Berlin") from None
        return name


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Gather settings from their three sources. A flag that is None was not given."""
    try:
        from_file = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"Cannot read the settings in {config}: {error}") from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**{**from_file, **EnvSettingsSource(Settings)(), **given})
    except ValidationError as error:
        causes = "; ".join(
            f"{item['loc'][0]}: {item['msg'].removeprefix('Value error, ')}"
            for item in error.errors()
        )
        raise InvalidInputError(f"Bad setting. {causes}") from None
