from tortoise import Model, fields

from ..fields import Json, Text
from .chats import KEY_LENGTH


class FlowRow(Model):
    id = fields.BigIntField(primary_key=True)
    chat_key = fields.CharField(KEY_LENGTH, db_index=True)
    workspace = fields.CharField(KEY_LENGTH, db_index=True)
    goal = Text()
    # What a saved flow was run with.
    argument = Text(default="")
    owner_id = Text()
    owner_name = Text()
    owner_role = fields.SmallIntField()
    by_plugin = fields.BooleanField(default=False)
    # In a private chat's own workspace, where there is no other member to leave room for.
    alone = fields.BooleanField(default=False)
    created = fields.BigIntField()
    # It has ended, and its chat has been told.
    closed = fields.BooleanField(default=False, db_index=True)

    class Meta:
        table = "nekro_flow"


class TaskRow(Model):
    id = fields.BigIntField(primary_key=True)
    flow = fields.BigIntField(db_index=True)
    name = Text()
    kind = fields.CharField(32)
    spec = Json(default=dict)
    after = Json(default=list)
    minutes = fields.FloatField()
    retries = fields.SmallIntField(default=0)
    state = fields.CharField(16)
    attempts = fields.SmallIntField(default=0)
    started = fields.BigIntField(default=0)
    ended = fields.BigIntField(default=0)
    result = Text(default="")
    error = Text(default="")
    files = Json(default=list)
    # What its kind keeps from one attempt to the next.
    kept = Json(default=dict)

    class Meta:
        table = "nekro_task"


class TaskLogRow(Model):
    """Apart from its task, because it changes often and is written behind."""

    id = fields.BigIntField(primary_key=True, generated=False)
    text = Text(default="")
    progress = Text(default="")

    class Meta:
        table = "nekro_task_log"


class SavedFlowRow(Model):
    id = fields.BigIntField(primary_key=True)
    workspace = fields.CharField(KEY_LENGTH)
    name = Text()
    goal = Text()
    tasks = Json(default=dict)
    # Where it was saved, and by whom.
    chat_key = fields.CharField(KEY_LENGTH)
    owner_id = Text()
    owner_name = Text()
    owner_role = fields.SmallIntField()
    by_plugin = fields.BooleanField(default=False)

    class Meta:
        table = "nekro_saved_flow"
