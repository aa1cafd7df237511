"""Structured logs on stderr, with secrets taken out of every line."""

import logging
import os
import sys
from functools import cache

import structlog

from agent.providers.options import parse_options, secrets_in
from sandbox.redaction import without_secrets


def redact(text: str) -> str:
    """Hide secrets in text that a library may have written, the model options' included."""
    names = (name for name in os.environ if name.upper() == "PROOFPATCH_MODEL_OPTIONS")
    return without_secrets(text, [s for name in names for s in _option_secrets(os.environ[name])])


@cache
def _option_secrets(options: str) -> list[str]:
    try:
        return list(secrets_in(parse_options(options)))
    except ValueError:
        return []  # the settings refuse such options, without repeating them


class _Redacting(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logs(style: str, level: int = logging.INFO) -> None:
    """Log our own messages from `level` up, and the libraries' warnings, in one format."""
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    common: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        [*common, _Redacting.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if as_text:
        renderer = structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(renderer, foreign_pre_chain=common))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("app").setLevel(level)
    # Finding no handler, DBOS would add one of its own, which hides nothing.
    queue_log = logging.getLogger("dbos")
    queue_log.handlers, queue_log.propagate = [logging.NullHandler()], True
