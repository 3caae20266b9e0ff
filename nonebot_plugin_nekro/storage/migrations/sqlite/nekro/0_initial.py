from tortoise import BaseDBAsyncClient

RUN_IN_TRANSACTION = True


async def upgrade(db: BaseDBAsyncClient) -> str:
    return """
BEGIN;
CREATE TABLE IF NOT EXISTS "nekro_chat" (
    "key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "name" TEXT NOT NULL,
    "private" INT NOT NULL,
    "account" TEXT NOT NULL,
    "history_from" BIGINT NOT NULL,
    "active_at" BIGINT NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_message" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "number" BIGINT NOT NULL,
    "account" TEXT NOT NULL,
    "message_id" VARCHAR(255) NOT NULL,
    "kind" VARCHAR(16) NOT NULL,
    "time" BIGINT NOT NULL,
    "stored_at" BIGINT NOT NULL,
    "sender_id" VARCHAR(255) NOT NULL,
    "sender_name" TEXT NOT NULL,
    "role" SMALLINT NOT NULL,
    "text" TEXT NOT NULL,
    "details" TEXT NOT NULL,
    "hidden" INT NOT NULL,
    "outcome" VARCHAR(32) NOT NULL,
    "turn_id" BIGINT
);
CREATE INDEX IF NOT EXISTS "idx_nekro_messa_chat_ke_c40ca3" ON "nekro_message" ("chat_key", "number");
CREATE INDEX IF NOT EXISTS "idx_nekro_messa_chat_ke_8480a2" ON "nekro_message" ("chat_key", "message_id");
CREATE TABLE IF NOT EXISTS "nekro_credential" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "kind" VARCHAR(16) NOT NULL,
    "digest" VARCHAR(128) NOT NULL UNIQUE,
    "name" TEXT NOT NULL,
    "created" BIGINT NOT NULL
) /* The console's password, a login or an API token. Only a hash of each is kept. */;
CREATE TABLE IF NOT EXISTS "nekro_distilled" (
    "chat_key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "number" BIGINT NOT NULL,
    "rebuild_until" BIGINT NOT NULL,
    "visited_at" BIGINT NOT NULL,
    "finished_at" BIGINT NOT NULL,
    "day" VARCHAR(10) NOT NULL,
    "tokens" BIGINT NOT NULL
) /* How far a chat has been distilled, and what that cost on the last day that it was. */;
CREATE TABLE IF NOT EXISTS "nekro_document" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "collection" VARCHAR(255) NOT NULL,
    "scope" VARCHAR(255) NOT NULL,
    "key" VARCHAR(255) NOT NULL,
    "text" TEXT NOT NULL,
    "metadata" TEXT NOT NULL,
    "time" BIGINT NOT NULL,
    CONSTRAINT "uid_nekro_docum_collect_cf463b" UNIQUE ("collection", "scope", "key")
) /* A text that a plugin put into the index. */;
CREATE TABLE IF NOT EXISTS "nekro_memory" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "kind" VARCHAR(16) NOT NULL,
    "text" TEXT NOT NULL,
    "subject_id" VARCHAR(255) NOT NULL,
    "subject_name" TEXT NOT NULL,
    "speaker_id" VARCHAR(255) NOT NULL,
    "speaker_name" TEXT NOT NULL,
    "names" TEXT NOT NULL,
    "importance" SMALLINT NOT NULL,
    "distilled" INT NOT NULL,
    "time" BIGINT NOT NULL,
    "used_at" BIGINT NOT NULL,
    "uses" BIGINT NOT NULL,
    "superseded_by" BIGINT
) /* One thing that was learned in a chat. */;
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_superse_ffa5b5" ON "nekro_memory" ("superseded_by");
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_chat_ke_d4e83f" ON "nekro_memory" ("chat_key", "subject_id");
CREATE TABLE IF NOT EXISTS "nekro_memory_source" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "memory_id" BIGINT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "number" BIGINT NOT NULL,
    "sender_id" VARCHAR(255) NOT NULL
) /* A message on which a memory rests. */;
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_memory__486d4f" ON "nekro_memory_source" ("memory_id");
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_chat_ke_5a1e45" ON "nekro_memory_source" ("chat_key", "number");
CREATE TABLE IF NOT EXISTS "nekro_chat_admin" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "user_id" VARCHAR(255) NOT NULL,
    CONSTRAINT "uid_nekro_chat__chat_ke_52c846" UNIQUE ("chat_key", "user_id")
) /* Someone whom the operator made an admin of one chat. */;
CREATE TABLE IF NOT EXISTS "nekro_plugin_store" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "plugin" VARCHAR(255) NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "user_key" VARCHAR(255) NOT NULL,
    "store_key" VARCHAR(255) NOT NULL,
    "value" TEXT NOT NULL,
    CONSTRAINT "uid_nekro_plugi_plugin_685d0f" UNIQUE ("plugin", "chat_key", "user_key", "store_key")
);
CREATE TABLE IF NOT EXISTS "nekro_persona" (
    "name" VARCHAR(64) NOT NULL PRIMARY KEY,
    "prompt" TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_setting" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "scope" VARCHAR(255) NOT NULL,
    "name" VARCHAR(64) NOT NULL,
    "value" TEXT NOT NULL,
    CONSTRAINT "uid_nekro_setti_scope_23c2cc" UNIQUE ("scope", "name")
);
CREATE TABLE IF NOT EXISTS "nekro_timer" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "trigger_time" BIGINT NOT NULL,
    "event_desc" TEXT NOT NULL,
    "cron" TEXT NOT NULL,
    "zone" TEXT NOT NULL,
    "temporary" INT NOT NULL,
    "action" VARCHAR(32) NOT NULL,
    "payload" TEXT NOT NULL,
    "creator_id" TEXT NOT NULL,
    "creator_name" TEXT NOT NULL,
    "creator_role" SMALLINT NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_turn" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "time" BIGINT NOT NULL,
    "trigger" VARCHAR(32) NOT NULL,
    "message_ids" TEXT NOT NULL,
    "outcome" VARCHAR(32) NOT NULL,
    "detail" TEXT NOT NULL,
    "prompt_tokens" BIGINT NOT NULL,
    "completion_tokens" BIGINT NOT NULL,
    "milliseconds" BIGINT NOT NULL,
    "prompt" TEXT NOT NULL,
    "rounds" TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_time_fce22d" ON "nekro_turn" ("time");
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_chat_ke_7337f0" ON "nekro_turn" ("chat_key", "id");
CREATE TABLE IF NOT EXISTS "nekro_usage" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "day" VARCHAR(10) NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "endpoint" TEXT NOT NULL,
    "requests" BIGINT NOT NULL,
    "prompt_tokens" BIGINT NOT NULL,
    "completion_tokens" BIGINT NOT NULL,
    "cached_tokens" BIGINT NOT NULL,
    "estimated_tokens" BIGINT NOT NULL
) /* One day's use of one endpoint by one chat. */;
CREATE INDEX IF NOT EXISTS "idx_nekro_usage_day_51ab61" ON "nekro_usage" ("day");
CREATE TABLE IF NOT EXISTS "aerich" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "version" VARCHAR(255) NOT NULL,
    "app" VARCHAR(100) NOT NULL,
    "content" JSON NOT NULL
);
COMMIT;"""


async def downgrade(db: BaseDBAsyncClient) -> str:
    return """
        """


MODELS_STATE = (
    "eJztXW1v4zYS/iuCv3QPyC0SJ5vkDocDnL29NkVeik16KLBYCLTE2LxIpEpSybq9/e9H6l"
    "0yZVOKJSsKv3QbcUaWH46HzwxnqD8nGD5S8v7jEvDP5Hnyd+vPCQY+FP9TGTmwJiAIsuvy"
    "bw7mXi5pO0IyEpszToHDxcgD8BgUl1zIHIoCjggWV3HoefIicYQgwov8UojR7yG0OVlAvo"
    "RUDHz5Ki4j7MJvkKV/Bo/2A4KeW3raR7iSHx4N2HwVRBfFw9N/R6Ly8+a2Q7zQxwXxYMWX"
    "BGfy4nnk1QXEkAIO3cJXkE+YfN/0Uvy04gKnIcwe080vuPABhB4vfOW5nV+b2PbN7b199+"
    "neticNQHIIlgAjzFmEgA++2R7EC74Uf04/fPgef1CORCwmP/E/s88ff5p9fiek/iI/koh5"
    "iqfwJhmaxmPfo5sADuLbRNAXLEP+uwb2PfzG13BORXcDdHohRzq3sAzWSUdAb8D1/tNv9/"
    "LOPmO/e0U4313PfouQ9lfJyNXtzY+peAH+j1e3FxHqOcoBRU8Cm3WgLwjxIMBqwy5oVTCf"
    "C7WuQM+u9Iv7xe3tVQn3i8sqsL9eX3z6/O4omgQhhHh0+fLmvoI2cBwSYq5p1gVpY9mNLX"
    "uJGCd0ZT9Q4ivMGy0uMVdbd1WzAj6Kp6QL8A+7ct8L+QR//dt0enx8Nj08Pj3/cHJ29uH8"
    "8FzIRo+7PnS26Sdx+aM07tIcqKydoydoA4W9b4K/pGaw18de0paHx8JiKi/MgfP4DKhrr4"
    "2QKamTXR/yp371CsBgEWEpv7d84JjLXUPGxICa6BUGt3M9PxbunO59mUhWaSdsDYf+XIgJ"
    "mfL15Gls5E6+1hJE5Daz9Vh+N0a+X4LYo4ep54zF+dIl6UWd/pbZ18jVCz/m+DfSyNRznf"
    "58+kgM3hDIfRDIgsNv4E7KWiOAvQd38ii+WKO8SiI/Qnd9dKoB79FpLbpyqAwuR6o8yiZP"
    "nWoYP93aT8sAErqNQ5+Smgl9WmIPxVelDd12Scl4bR2vnUDWIE9b0RgBzH1zEko8Bdh3Pv"
    "C8WqeS6ozGnxxPz04zDyL/2OQz7q5nV1frToIn9qlhtamoMdfG5upCDpDH1oH+mYkHrwJd"
    "kK5gfUMw7AzsfzyE2JFIWvMQeRxh9t5FDv/nviahmsZ2XYgb7s/kSmZ7psH2DAm5Q1SrWT"
    "1vKKiMMBo5nmrQhuNpLWuQQxW/G1KspGYbA5JcqdUiliRCB4PxG9sR+ChiGog5Al5N9Udp"
    "/GB7DUgmr7U1MLlfQktOgXCYPzArAIw9E+oeWMDyyAJhi1ALYGv2y6XFySPE761b7K3E6B"
    "KwpUUeLAicpYWY9QgD/n5SmeLd3/0F9SmqH9aL9x6SX8/Qtx6mRydnJ+fHpyfZryi7sunH"
    "s31TwWSnOsxOuWgBmYKJ18Oba4yurupoeq6D7/S8HmA5VtmrMXVUPUQ6Yk2KoGnEawpKJt"
    "f6ConNvxDjyPOgq+Y1peHttMZNxfVYzU/kWQwJcmHJHWxJJ6w5hNjKbiMoCHatZznI5X8c"
    "wrglolxBKiwPiP93wSoeQdx6Bmyd2nTzES/gN8PY3x/QitFPJe4r2e0f1zYGhTId5dqhiH"
    "S8ZuCvqZo5aDcHT4gh3mIfr6xn0G+H/gPCiC1bwF9RNPi3w18s3o0CM9BzDV1Pm6dHhzpB"
    "2WF9THa4lgSViSDFrsjGHGimY8z51cUJxAl9iGua34qjGlFCIq0XJMwsuXsZU3BgBV4oM5"
    "JBKPg45iSi6dH8r1P/JooKQv9FTLkIEKJttWjXxSFBlFqQRPzrS9KZppq6v2rq0hRqx1sl"
    "rREmQbsppkl/INoFS6mCQVizyHSPvbvjR3fQ9TQdQtt/UToH0mGvY60sqSmKm5oaUxL9Ju"
    "n3NfQJXdU1JKZj26m3H8nqEe9bDAVLFrMQU+hnwCwPAoqhK4hzklBfZ93aWk2bGlk4/68g"
    "ZaZ5cch0exCbG/v2Tabb6FXXcxge2A8PLDj0BqZc1hpdprabyDzBrEmfS0VlBED3bt8BBI"
    "/Nu7hKWiOAvQ/7TjBrYt8VlREA3bd9y391+2Iy2T1H8B5iQ4ngkR8QygF2GnfDlTX7i+eP"
    "u/IQu+uJKxWgNeg2KumZhqMGDUcmETXpv6whZC1KSgpKBvqXQN+w7CHVMEUPLQ9DCANIhe"
    "0K650rMksbD6OoqnbUezfOTN+QUt93JKRO7Yl8ZYkDzTS4zSIVvWz4zEqORZLF4c9L5Cwt"
    "YMX3sShkXFF7rqfS9nA/kwMfZg48sa2ms1BS62qpGOtsmB0Ic3ziG+Gf5mio7gx8GIRn5v"
    "oIq5lONrSd4kRODUh5PX5zR3xIMBQ8hfhRcSwJpD0QavnAhbL/P7qZbPeXYurN/7Y3UZff"
    "FtyyiKFotvNvjhHY0zECZnHtZ3FNrb0BzAUVg/LQPfydPCNT7eGzoe0ePu5osKMDN7V8fD"
    "34Sv8b31/eec0TpyVZ8qPtQfRDvBLXvOfYNJ9SXb+Saxi3oue8zSLZ4yLZEOeijsFZs7gi"
    "c/INgC4pGaT1kH4CXqhbv5LJjgLcPkpXhkH9foGUEQzU5K8wqEH/YuHdMz9dKqeutqr3Cb"
    "sttRrQCTanJxq+4PSk1hXIoS28jRI/0C1KzoWNb3hVvuEOci6QqAkM88HtvoHFwl1EhVnT"
    "bvR4Jh+3z3yc6bjufJtrr2vcoPDd1Sq3le8qC4jr+G6XBcR7XNSGsiTdIx9S9YKUDW1fjm"
    "TFJ90fUTU5R9MTOihX2s3xFRQtFpDaLQqyK5qmOqN1dQZ8gpjb8pE1g7Wywihsve8+JIeq"
    "TndSop2KjqAEpm+U/0iIlgbKqaix5hY4cyi7uwBVVbpv6mAq6ZkOpgYdTKDx+XBgzGfD7f"
    "6FSQFYeQQoSLgy0itIm+OeSu9mIOqioJqVrqhg1rt2b8MgjXrKqyoG9daot3lJaFV3NP12"
    "bRujB5JCCmlNNXM6crA9gSQkO88flSuOzTFj+46qTUpp7ymlwfX2j9XW19J4TUy7oDJCy9"
    "59PJJ05QpurHt8TUXDHGJjXjfcm7XGrxTXDEFyYRN8NA4+4sIpu82rTdZURxN89N2/LXD0"
    "oHzWVvOgVDdz0W4ufOSJpQaKZ1EtlBsPM6homhloNwN1dZ/qxGld3ecb5ieUhErjVQKYC7"
    "9tAIeRN/pVMm514igbOtiaOQqlqFbqKDq53gWrH5gVMpi2qEPsBkRAZ81XG/rem6kOsJTJ"
    "JJ60Ek/Dep3gHt/yvvP3CZqUXj8pvdQpacaTRfFRQNx3TEmh+NqMN+TPRS3DnV/CnU00b6"
    "J5MxcRmMCR75NuNQ9VVTMHLcuDGUe+RKjVNKi0zUy8tvNsZ5AiZzlRHO4WDxxsiGlBLjKY"
    "Tpq30kbTWRfnE6SsYQFqQWUUrLyHwEf+phognIiPEN2jQ73gfVP0vh6+E8yhKqr8+e72po"
    "7cZSoVlGXdrfU/S2ZBXyHaG8CVYGyOMKvBpASHML6g0V2iG+z9vILv/wfPSL3R"
)
