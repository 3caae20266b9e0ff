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
    "eJztXG1v2zYQ/iuGvqwDssAviZMNw4Ck6LoUSTwk7lCgKARaom3CEqlSVBqvy38fKcmSLF"
    "MypUa2o/BTYvJOpp47H587HfXdwHBByfHbOWB35JvxW+e7gYEL+T+5maOOATwvGRefGZg4"
    "qaRpcclQbOIzCizGZ6bA8SEfsqFvUeQxRDAfxYHjiEFicUGEZ+lQgNHXAJqMzCCbQ8onPn"
    "/hwwjb8BH6q4/ewpwi6Nhrq13ApfjycMJkSy8c5Iunf4ai4vsmpkWcwMUZcW/J5gQn8nw9"
    "YnQGMaSAQTtzC2KF8f2uhqLV8gFGA5gs004HbDgFgcMytzwx0zHDNG9HY/P+3dg0jQogWQ"
    "QLgBFmfoiACx5NB+IZm/OP/dPTp+iLUiQiMfGN/1zcvf3r4u4Nl/pZfCXhdopMeBtP9aO5"
    "p/AigIHoMiH0Gc8QfzfAHsNHtoHzSvR5gF4NpEinHpbAajQEdAmu43efxuLKru9/dbJwvr"
    "m5+BQi7S7jmevR7fuVeAb+t9ejyxD1FGWPogeOzSbQl4Q4EGC5Y2e0cphPuFpToCcju8X9"
    "cjS6XsP98ioP7Meby3d3b3qhEbgQYuHw1e04hzawLBJgpujWGWnt2ZU9e458RujSnFLiSt"
    "wbza4wk3t3XjMHPopM0gT43abC90ys4Jdf+/3B4KzfHQzPT0/Ozk7Pu+dcNlzu5tRZ2U/i"
    "6r1w7jUbyLydoQdoAom/l8G/pqaxV8de0JbpIrOZioEJsBbfALXNjRnSJ0Wym1Nu382PAA"
    "xmIZbivsWCIy53A32fT8iJXmZyO9dzI+HG6d5nQ7BKM2ZrOHAnXIzLrI/HqzGRbXwpJIjI"
    "rubrkfzzOPl+CeIOI0wxZ8zaS5WkZ3V2t82+RK6e+TFHv5FKrp7q7C6mt8ThNYHcB4HMBP"
    "wK4WRdqwWw7yCcLPiNVaqrxPItDNe9oQK8vWEhumJqHVyGZHWUski90tBxunac9iG/W1ox"
    "dKwp6cihEjliyCrUCnMaLYB51/siJY4E7HsXOE5hSFnptCadH/TPhkkEER/KYsb9zcX19W"
    "aQYLF/KnjtSlS7a2V3tSEDyPE3gf7g84Xngc5I57C+JRg2Bvbv0wBbAsnOJEAOQ9g/tpHF"
    "/tiXEfKlVNuGuOIzglRJPyKo8IiABMwist2smDdkVFrIiAd9Bdow6BeyBjGVi7sBxVJqVk"
    "qKU6Vam1hcjDsYjF9ZVfqeEVpQk06mjrZWpD0nmCFsisdDDZSlPxvR9cWVs1XJwOeENf4/"
    "/OrwwxfVpoWmatKxR+uSdGlJOjWpajhPNVoYzRvJAnXZfzc4ZwORKs5ZHY2zYlUjCfIVgF"
    "5T0kirIf0AnEC1cpTItgLcXaThh0H9/oaUZ/pATv4ykwr0LxJ+fuanSuXkdc7imPC8Vc4D"
    "6kAdnijEguFJYSgQU1t4GyWup1qeS4V1bHhRseEeMsaRKEgM08ntscGPhJvICn2LeOHPOF"
    "zeD+V9ryXp6/dOzk7OB8OTJNdLRspSvO3pXGILZVq2UmhFZNhFb9Fe97iDwve5drmtfFf6"
    "KKSI7zb5IGSPm9qhbElj5EIq35CSqe3bkejhoPsjqrrmqNtgDyqUNrJV8QXMZpCaNVqscp"
    "q61ap2qxV8gJiZYsmKydq6Qit8fdc9FRYlkkcaUrRXorpzpTLK/8ZESwHllaj25ho4M+h6"
    "XIJK9svSDpc1Pd3kUukcbLiuCvQk1WiFizfd4uKBpUOAhIRLM72MtG56S/c4CBiR93AX7H"
    "RZBb3f1WAVEYAVurnzKhr12qjXaevO67769u4DKSEFFBdUkOKZo+0FJC7ZeP1o/YS1Plm9"
    "76xal5T2XlI6uNN6bfX1jTJeFdfOqLTQs58/H0lPRasexMlp7DkvcZB/KHmJPiDSuLdGh8"
    "AUU5BUWCcfNV4/JxqnOEVcQCyJDGX73oZqa5KPHW9/PDR4DhRrrWUHqbq2RT1buMjhWw3k"
    "a5FtlGVmyGtqC9SzQFHfp7xwWtT3+Yr5CSWB1HmlAKbCrxvAw6gbfSx+cd9H9df2Bcov7T"
    "NGGHZssPzJ7wQ+7JBph1u9A7HtEQ5dZ7IMP4sywrGRA7qi6gG2MunCk1Lhidu4SqoTizdF"
    "xfd34qHXVchyet3iF0N19anJ/ZT0VkFJMZ/MircC4l3nlBTy2/ZZRf6c1dLc+Ue4s87mdT"
    "avbRGCCaw5tOvZIa+qbVCzPdhnyBUI1TKDTFtb4qW9/OcCUmTNjc2sNp44KslpQSpyMCdp"
    "XssxmsZOcT5A6ldsQM2otIKV7yDxEb+pCgjH4i1Et9dVS97LsvfN9J1gBmVZ5Yf70W0RuU"
    "tUciiLvtvOfx1RBX2BaJeAK8AozzDzyaQAh/hsRsOrhBfY+/sKnv4HtK0eDw=="
)
