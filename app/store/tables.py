"""The schema. Every change needs a migration in migrations/versions. Times are epoch seconds."""

import sqlalchemy as sa

metadata = sa.MetaData()

_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_UNHANDLED = sa.text("handled_at IS NULL")
_UNFINISHED = sa.text("finished_at IS NULL")

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    # Digests of the delivery's id and of what it is about. Either one marks a duplicate.
    sa.Column("delivery", sa.Text, nullable=False, unique=True),
    sa.Column("subject", sa.Text, nullable=False, unique=True),
    sa.Column("repository_id", sa.BigInteger, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("commander", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    sa.Column("not_before", sa.Double, nullable=False, default=0),
    sa.Column("handled_at", sa.Double),
    sa.Index(
        "events_pending",
        "repository_id",
        "id",
        sqlite_where=_UNHANDLED,
        postgresql_where=_UNHANDLED,
    ),
    sa.Index("events_by_commander", "commander", "received_at"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    # The lease: only `worker` may write the run, and only while `turn` is unchanged.
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("turn", sa.Integer, nullable=False, default=0),
    sa.Column("worker", sa.Text),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    sa.Column("outages", sa.Integer, nullable=False, default=0),
    sa.Column("cancel_reason", sa.Text),
    sa.Column("expires_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("steps", sa.Integer, nullable=False, default=0),
    sa.Column("tokens", sa.BigInteger, nullable=False, default=0),
    sa.Column("dollars", sa.Double, nullable=False, default=0),
    sa.Column("unpriced_steps", sa.Integer, nullable=False, default=0),
    # Copied from `body`, for queries.
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("installation_id", sa.BigInteger, nullable=False),
    sa.Column("repository_id", sa.BigInteger, nullable=False),
    sa.Column("repository", sa.Text, nullable=False),
    sa.Column("issue", sa.Integer, nullable=False),
    sa.Column("pull", sa.Integer),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text),
    sa.Column("tree", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text),
    sa.Column("level", sa.Text),
    sa.Column("verify_seconds", sa.Double),
    sa.Index(
        "one_active_run_per_issue",
        "repository_id",
        "issue",
        unique=True,
        sqlite_where=_UNFINISHED,
        postgresql_where=_UNFINISHED,
    ),
    sa.Index("runs_by_issue", "repository_id", "issue", "created_at"),
    sa.Index("runs_by_repository", "repository_id", "created_at"),
    sa.Index("runs_by_state", "state", "created_at"),
    sa.Index("runs_by_time", "created_at"),
    # For the operator's filters.
    sa.Index("runs_by_name", "repository", "created_at"),
    sa.Index("runs_by_outcome", "outcome", "created_at"),
    sa.Index("runs_by_verdict", "verdict", "created_at"),
    sa.Index("runs_by_level", "level", "created_at"),
)

journal = sa.Table(
    "journal",
    metadata,
    sa.Column("run_id", sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("data", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("run_id", sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# A branch of ours, and the pull request from it.
proposals = sa.Table(
    "proposals",
    metadata,
    sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("branch", sa.Text, primary_key=True),
    sa.Column("issue", sa.Integer, nullable=False),
    sa.Column("number", sa.Integer),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("requester", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("checked_commit", sa.Text, nullable=False, default=""),
    sa.Column("answered_reviews", sa.Text, nullable=False, default=""),
    sa.Column("ci_rounds", sa.Integer, nullable=False, default=0),
    sa.Column("ci_failure", sa.Text, nullable=False, default=""),
    sa.Column("ci_failure_tree", sa.Text, nullable=False, default=""),
    sa.Index("proposals_by_issue", "repository_id", "issue"),
    sa.Index("proposals_by_number", "repository_id", "number"),
    sa.Index("proposals_by_time", "created_at"),
)

# Every commit that we made, recorded before any branch points at it.
commits = sa.Table(
    "commits",
    metadata,
    sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("sha", sa.Text, primary_key=True),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("parent", sa.Text, nullable=False),
    sa.Column("tree", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("only_ours", sa.Boolean, nullable=False),
    sa.Column("signed", sa.Boolean, nullable=False),
    sa.Column("made_at", sa.Double, nullable=False),
)

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("repository_id", sa.BigInteger, nullable=False),
    sa.Column("comment_id", sa.BigInteger, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index("one_note_per_comment", "repository_id", "comment_id", unique=True),
    sqlite_autoincrement=True,
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen_at", sa.Double, nullable=False),
)

facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
