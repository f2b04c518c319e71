"""Each call counts its attempts that may have been billed. Earlier calls leave that unknown."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("calls", sa.Column("uncosted_attempts", sa.Integer()))
    op.add_column("calls", sa.Column("uncosted_bound", sa.Double()))
