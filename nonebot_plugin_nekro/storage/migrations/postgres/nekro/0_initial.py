from tortoise import BaseDBAsyncClient

RUN_IN_TRANSACTION = True


async def upgrade(db: BaseDBAsyncClient) -> str:
    return """
        CREATE TABLE IF NOT EXISTS "nekro_chat" (
    "key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "name" TEXT NOT NULL,
    "private" BOOL NOT NULL,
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
    "hidden" BOOL NOT NULL,
    "outcome" VARCHAR(32) NOT NULL,
    "turn_id" BIGINT
);
CREATE INDEX IF NOT EXISTS "idx_nekro_messa_chat_ke_c40ca3" ON "nekro_message" ("chat_key", "number");
CREATE INDEX IF NOT EXISTS "idx_nekro_messa_chat_ke_8480a2" ON "nekro_message" ("chat_key", "message_id");
CREATE TABLE IF NOT EXISTS "nekro_credential" (
    "id" SERIAL NOT NULL PRIMARY KEY,
    "kind" VARCHAR(16) NOT NULL,
    "digest" VARCHAR(128) NOT NULL UNIQUE,
    "name" TEXT NOT NULL,
    "created" BIGINT NOT NULL
);
COMMENT ON TABLE "nekro_credential" IS 'The console''s password, a login or an API token. Only a hash of each is kept.';
CREATE TABLE IF NOT EXISTS "nekro_distilled" (
    "chat_key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "number" BIGINT NOT NULL,
    "rebuild_until" BIGINT NOT NULL,
    "visited_at" BIGINT NOT NULL,
    "finished_at" BIGINT NOT NULL,
    "day" VARCHAR(10) NOT NULL,
    "tokens" BIGINT NOT NULL
);
COMMENT ON TABLE "nekro_distilled" IS 'How far a chat has been distilled, and what that cost on the last day that it was.';
CREATE TABLE IF NOT EXISTS "nekro_document" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "collection" VARCHAR(255) NOT NULL,
    "scope" VARCHAR(255) NOT NULL,
    "key" VARCHAR(255) NOT NULL,
    "text" TEXT NOT NULL,
    "metadata" TEXT NOT NULL,
    "time" BIGINT NOT NULL,
    CONSTRAINT "uid_nekro_docum_collect_cf463b" UNIQUE ("collection", "scope", "key")
);
COMMENT ON TABLE "nekro_document" IS 'A text that a plugin put into the index.';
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
    "distilled" BOOL NOT NULL,
    "time" BIGINT NOT NULL,
    "used_at" BIGINT NOT NULL,
    "uses" BIGINT NOT NULL,
    "superseded_by" BIGINT
);
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_superse_ffa5b5" ON "nekro_memory" ("superseded_by");
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_chat_ke_d4e83f" ON "nekro_memory" ("chat_key", "subject_id");
COMMENT ON TABLE "nekro_memory" IS 'One thing that was learned in a chat.';
CREATE TABLE IF NOT EXISTS "nekro_memory_source" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "memory_id" BIGINT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "number" BIGINT NOT NULL,
    "sender_id" VARCHAR(255) NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_memory__486d4f" ON "nekro_memory_source" ("memory_id");
CREATE INDEX IF NOT EXISTS "idx_nekro_memor_chat_ke_5a1e45" ON "nekro_memory_source" ("chat_key", "number");
COMMENT ON TABLE "nekro_memory_source" IS 'A message on which a memory rests.';
CREATE TABLE IF NOT EXISTS "nekro_plugin_store" (
    "id" BIGSERIAL NOT NULL PRIMARY KEY,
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
    "id" SERIAL NOT NULL PRIMARY KEY,
    "scope" VARCHAR(255) NOT NULL,
    "name" VARCHAR(64) NOT NULL,
    "value" TEXT NOT NULL,
    CONSTRAINT "uid_nekro_setti_scope_23c2cc" UNIQUE ("scope", "name")
);
CREATE TABLE IF NOT EXISTS "nekro_timer" (
    "id" BIGSERIAL NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "trigger_time" BIGINT NOT NULL,
    "event_desc" TEXT NOT NULL,
    "cron" TEXT NOT NULL,
    "zone" TEXT NOT NULL,
    "temporary" BOOL NOT NULL,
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
);
CREATE INDEX IF NOT EXISTS "idx_nekro_usage_day_51ab61" ON "nekro_usage" ("day");
COMMENT ON TABLE "nekro_usage" IS 'One day''s use of one endpoint by one chat.';
CREATE TABLE IF NOT EXISTS "aerich" (
    "id" SERIAL NOT NULL PRIMARY KEY,
    "version" VARCHAR(255) NOT NULL,
    "app" VARCHAR(100) NOT NULL,
    "content" JSONB NOT NULL
);"""


async def downgrade(db: BaseDBAsyncClient) -> str:
    return """
        """


MODELS_STATE = (
    "eJztXW1v2zgS/iuCv2wPyBWJkya5w+GApNfbzSIviyZ7WKAoBFpibF4kUktSSb17/e9HSr"
    "JeKZtSLFlW+KWpyRlZfjgaPjMcUn9OMHyi5P3HBeCfycvk79afEwx8KP5T6jmwJiAI0nb5"
    "mYOZl0najpCMxGaMU+Bw0fMIPAZFkwuZQ1HAEcGiFYeeJxuJIwQRnmdNIUa/h9DmZA75Al"
    "LR8eWraEbYhd8gW30MnuxHBD23cLdPcCm/POqw+TKIGsXN039HovL7ZrZDvNDHOfFgyRcE"
    "p/LifmTrHGJIAYdu7ifIO0x+76opvlvRwGkI09t0swYXPoLQ47mfPLOztolt39492PefHm"
    "x70gAkh2AJMMKcRQj44JvtQTznC/Fx+uHD9/iLMiRiMfmN/7n4/PGni8/vhNRf5FcSMU7x"
    "EN4mXdO473t0EcBBfJkI+pxlyL8VsB/gN17BeSW6HaBXDRnSmYWlsE46AnoNrg+ffnuQV/"
    "YZ+93Lw/nu5uK3CGl/mfRc393+uBLPwf/x+u4yQj1DOaDoWWBTBfqSEA8CrDbsnFYJ85lQ"
    "6wr0tKVf3C/v7q4LuF9elYH99eby0+d3R9EgCCHEo+ar24cS2sBxSIi5plnnpI1lN7bsBW"
    "Kc0KX9SImvMG80v8Jcbd1lzRL4KB6SLsA/7Mp9z+Ud/PVv0+nx8dn08Pj0/MPJ2dmH88Nz"
    "IRvdbrXrbN0jcfWjNO7CGKisnaNnaAOFva+Dv6BmsNfHXtKWx6fcZCobZsB5egHUtSs9ZE"
    "rqZKtd/tQvtwAM5hGW8nfLG4653A1kTHSoiV6uczPX82Phzunel4lklXbC1nDoz4SYkCm2"
    "J3djI3fytZYgIreZrcfy2zHy3RLEHj1MPWfMj5cuSc/r9DfN7iNXzz3M8TPSyNQznf58+k"
    "gM3hDIXRDInMNv4E6KWiOAvQd38iR+WKO8SiI/Qnd9dKoB79FpLbqyqwguR6o8yjpPvdIw"
    "frq1n5YBJHQbhz4FNRP6tMQeip9KG7rtgpLx2jpeO4GsQZ62pDECmPvmJJR4CrDvfeB5tU"
    "5lpTMaf3I8PTtNPYj8sM5n3N9cXF9XnQRP7FPDaleixlwbm6sLOUAeqwL9MxM3XgY6J13C"
    "+pZg2BnY/3gMsSORtGYh8jjC7L2LHP7PXQ1COY3tuhA3XJ/JlMzyTIPlGRJyh6hms3rekF"
    "MZYTRyPNWgDcfTWtYgu0p+N6RYSc3WBiSZUqtJLEmEDgbjN7Yi8FHENBBzBLya6o9C/8Hm"
    "GpBUXmtpYPKwgJYcAuEwf2BWABh7IdQ9sIDlkTnCFqEWwNbFL1cWJ08Qv7fusLcUvQvAFh"
    "Z5tCBwFhZi1hMM+PtJaYi3f/VX1KeoHqxXrz0kT8/Qlx6mRydnJ+fHpyfpU5S2rHt4Ni8q"
    "mOxUh9kpF80hUzDxengzjdHVVR1Nz3XwnZ7XAyz7Sms1po6qh0hHzEkRNI14TU7J5Fr3kN"
    "j8CzGOPA+6al5T6N5Ma9yVuB6r+Ym8iC5BLiy5gi3phDWDEFvpZQQFwa71Iju5/MchjFsi"
    "yhWkwvKA+L8LlnEP4tYLYFVq081XvILfDGN9f0AzRj+VuHuy2j+uZQwKZTrKtUMR6XjNwK"
    "+omjFoNwbPiCHeYh2vqGfQb4f+I8KILVrAX1I0+LfDX0zejQIz0HMNXU+Lp0eHOkHZYX1M"
    "dlhJgspEkGJVZG0ONNUx5rx3cQJxQh/ims1v+V6NKCGR1gsSLiy5ehlTcGAFXigzkkEo+D"
    "jmJKLp0fhXqX8TRQWh/yKGXAQI0bJatOrikCBKLUgi/vU16UxTTd1fNXVhCLXjrYLWCJOg"
    "3RTTrB4Q7YKllYJBWLPIdId7d8eP7qDraTqEtv+idA6kw65irSypyYubmhpTEv0m6fcN9A"
    "ld1m1IXPVtpt5+JKtHvO8wFCxZjEJMoV8AszwIKIauIM5JQr3KurW1mm5qZOHsv4KUmc2L"
    "Q6bbg1jc2LVvMruN9rqew/DAfnhgzqE3MOWi1ugytd1E5glmTfa5lFRGAHTv9h1A8NR8F1"
    "dBawSw92HfCWZN7LukMgKg+7Zv+Vd3X0wqu+MI3kNsKBE88gNCOcBO491wRc3+4vnjrjzE"
    "9vbEFQrQGuw2KuiZDUcNNhyZRNSk/7KGkLUoKckpGehfA33DsoeVhil6aHkYQhhAKmxXWO"
    "9MkVlaexhFWbWjvXfjzPQNKfV9T0Lq1J7IV5Q40EyD2yxS0cuGX1jJsUiyOPxlgZyFBaz4"
    "OhaFjCtqz/VU2h7uZ3Lgw8yBJ7bVdBQKal1NFWMdDbMCYY5PfCP80xwN1Z2BD4Pw3MsT1N"
    "RMJ+3aTHHielc7Oo5Ni+HUg68sjo2vL6+cd58i1qHpgr38ansQ1bJ7sv9/x8wlG1Jdv5Jp"
    "mHlTb940/KQfnPOOSBfnvI7BWXPpLXXyTehIXskgrYf0M/BC3dXNVHYU4PaxsDkM6vcLpI"
    "xgoCZ/uU4N+hcLb5/56VI59Vp8vU/Y7kL8gM43OD3R8AWnJ7WuQHZt4G2U+IFuyVombHzD"
    "XvmGe8i5QKImMMw6N/sGFgt3ERWmW7qi23tV3PdWgr7ODn0z+/E6T4LudI4bFL7bmuU28l"
    "1leVkd3+2yvGyHk9pQpqQH5EOqnpDSrs3TkawHorsjqibnaHYMDcqVdrO5maL5HFK7Rble"
    "SdOs3bVeu4PPEHNb3rJmsFZUGIWt912l7lDV2R9KtFeiI1gg7RvlPxKipYHyStRYcwucOZ"
    "S1/4Cq6iDX1bcX9Ex9e6P3nTc9PQiM+eSg7b9OIwBLjwAFCVdGejlpcxhI4eRuoi4Kqpnp"
    "8gpmvmt3VjpptOOwrGJQb416m1fIlXVHsxuj7ba5gaSQQoprMkhJz8HmBJKQ7Dx/VCzCN4"
    "fQ7DqqNimlnaeUBrfzc6y2XknjNTHtnMoILXv78UiyZ0twY93DDUoa5ogD8zLK3qw1fuGs"
    "ZgiSCZvgo3HwERdO2W0Ovq+ojib46Ht3n8DRg/JeW42DUt2MRbux8JEnphoo7kU1Ua7d6l"
    "rSNCPQbgTq6j7VidO6us83zE8oCZXGqwQwE37bAA4jb/SrZNzqxFHadbAxcxRKUa3UUXSu"
    "sQuWPzArZFC+9FiMugWxGxABnTVbRp/rj0TWVx1gKZNJPGklnob1sqkdvgN462+bMim9fl"
    "J6K6ekGU/mxUcBcd8xJYXiZzPekD/ntQx3fg13NtG8iebNWERgAke+bbTVOJRVzRi0LA9m"
    "HPkSoVbDoNI2I7Fvpx1eQIqcxaQa1SYdB2tiWpCJDGYnzVvZRtPZLs5nSFnDAtScyihYeQ"
    "+Bj3ymGiCciI8Q3aNDveB9XfReDd8J5lAVVf58f3dbR+5SlRLKsu7W+p8ls6B7iPYacCUY"
    "6yPMcjApwSGMz2l0legCOz+v4Pv/AdiU2zg="
)
