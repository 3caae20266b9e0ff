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
    "eJztW+1vozYY/1civqyTblVC0qSbpklt1d16apOpTaeTqgo54CRWwObA9Brd9X+fDQQcYi"
    "ikCaSUT22eFzC/5+F5s/mhYLhwyPHFHNBb8l35o/VDwcCC7J8E51NLAbYd0flvCiZmLKnp"
    "TNIXm7jUATplnCkwXchIBnR1B9kUEcyo2DNNTiQ6E0R4FpM8jL55UKNkBukcOozx8MjICB"
    "vwGbqrn/ZCmyJoGmurXcAlv7nP0OjS9ols8c7fvii/30TTielZWBC3l3ROcCTP1sOpM4ih"
    "Ayg0hEfgKwyfd0UKVssI1PFgtEwjJhhwCjyTCo880WKaomnD0Vi7uxxrmlIAJJ1gDjDC1P"
    "URsMCzZkI8o3P2Uz05eQluFCMRiPE7/nd2e/HP2e0Rk/qV35IwOwUmHIYsNeC9+BcBFASX"
    "8aEXPIP/3QB7DJ/pBs4r0d0AvSLESMceFsGq7AnoDFzHl1/H/MqW634zRTiPbs6++khby5"
    "BzPRp+XokL8F9cj8591GOUbQc9MWw2gT4nxIQAyx1b0EpgPmFq+wI9opSL+/lodL2G+/lV"
    "Etj7m/PL26OObwQmhKhPvhqOE2gDXScepjndWpBuPLuwZ8+RS4mz1KYOsSTujWZXmMq9O6"
    "mZAB8FJtkH+O19he8ZX8Fvv6tqtztQ293+6UlvMDg5bZ8yWX+5m6xB1itx9Zk795oNZN5O"
    "0RPUgMTfs+BfU2uwz489L1umCyGZcsIE6IvvwDG0DQ5RSZrsJstSrSQFYDDzseTPzRcc1H"
    "I30HUZQ17oCczXaz0rEN57ufeg8KpSC6s17FkTJsZk1unhajRkKI+pBSIyivl6IL8bJ6+2"
    "QCwxwqTXjKK98hbpok55afY91urCyxy8I4VcPdYpL6bXxOGbArKKAlII+AXCybpWDWAvIZ"
    "ws2IMVmquE8jUM151+Dng7/VR0OWsdXIpkc5SsSL3SaOL01nHahexpnYKhY02piRx5IkcI"
    "WYFZYUKjBjCXnRcdYkrAvrOAaaaGlJVObdr5rjroRxGE/8iKGXc3Z9fXm0GChv6Zw2tXoo"
    "27FnZXA1KATHcT6C8uW3gSaEE6gfWQYLg3sP+celjnSLYmHjIpwu6xgXT6V1VGSI5SDQPi"
    "gnsEsVKzRVBgi4B4VCeybJZeNwgqNayIu2qOsqGrplYNnJWIu56DpaVZZlEcK22VxMJh3M"
    "Fg/MGm0v9Ch4V7IJ9KC8xPr06l7UB471Pp1BmzvNhNDw+7LXUP6BhCv5cjMvR7qZGBs7Ln"
    "ybZDLDtvjRYL1yIKl1GnHUZsuIOUVVwzeWwQmK/HBjcQ3n1seFBcndj+a+wv7zFvsJCluT"
    "fvRoWv/OGGiSC5qZ3eoHfa7feinBZRslLZ69tMkS1yT3ZWCrWIDGVsMFWa4w4K311luRjc"
    "J2B6EnSl/XAkW2I3XGFSO5SUNGbdhjwfrTivJyPesey9Sl0/I9Gcjah6C6I5G1F16jq8/b"
    "a6+rqAuYNmM9mBlHTXFlRq6Nm7H5rF5xryjtITGhWP003kHso4vRnx7t1bg22cnIObWLjZ"
    "XtviAxI+9WIl4gJiSWTIynsbqrXZHS45/bHQYJuQr3UrO0jVG1tsZwsLmSzVQLYWWaLMMk"
    "NSs7HAdhZIG9pLi5TUof0Hrk8c4kmdVwpgLPyxATyMudF9+qc39/k/vPFyf3ajjDBsGWD5"
    "i9vyXNgi0xazegtiwyYMutZk6f/mY4RjJQF0QdU3bJg2g6dKB0/MxkVanVB8X6V4ddvVnX"
    "aeo93t9KPd7WSX04z0yhnprYJSzn5SFK8FxKWfMIbssV1asH4WtZra+S21c9PNN918Ywsf"
    "TKDPobGdHZKqjQ22swGL6cjiCG1lBpl2Y4n3dnz3DDpInyubXW3I+JTR04JYpJLzus0RvD"
    "0cwXuCjouI5JuU9M5HUKlFVV5C48PfqQIIh+I1RLfTzte8Z3Xvm+07wRTKusovd6NhWnEX"
    "qSRQ5p+LtX62+BT0HaKdAS4HI7vDTDaTHBzi0pnjX8W/QOWHzV/+B/bGLPY="
)
