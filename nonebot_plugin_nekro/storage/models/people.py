from tortoise import Model, fields

from .chats import KEY_LENGTH


class AdminRow(Model):
    """Someone whom the operator made an admin of one chat."""

    id = fields.IntField(primary_key=True)
    chat_key = fields.CharField(KEY_LENGTH)
    user_id = fields.CharField(KEY_LENGTH)

    class Meta:
        table = "nekro_chat_admin"
        unique_together = (("chat_key", "user_id"),)
