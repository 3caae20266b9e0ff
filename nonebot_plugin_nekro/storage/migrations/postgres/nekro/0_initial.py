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
    "eJztXFFvozgQ/isRL9eT9qo0aZPe6XRSW/X2umqTU5ueVqoq5ICTWAGbBdNttNv/fjYQcA"
    "gQkxaSUj9t8cyA+WYy/mZs9oeG4dwlhxczQG/Jd+2P1g8NAxuyP1KSTy0NOE48zq8pGFuJ"
    "pm4wzUBt7FEXGJRJJsDyIBsyoWe4yKGIYDaKfcvig8RgighPkyEfo28+1CmZQjqDLhM8PL"
    "JhhE34DL3lpTPXJwha5sps53DBHx4IdLpwgkE2effvQJU/b6wbxPJtLKg7CzojONZn8+Gj"
    "U4ihCyg0hVfgM4zedzkUzpYNUNeH8TTNZMCEE+BbVHjlsZ6Mabo+GI70u8uRrmslQDII5g"
    "AjTL0AARs86xbEUzpjl52Tk5fwQQkSoRp/4n9ntxf/nN0eMK1f+SMJ81PowkEk6oSyl+Am"
    "gILwNgH0QmTwf9fAHsFnuobzUvVtgF4OJEgnERbDqlUEdAGuo8uvI35n2/O+WSKcBzdnXw"
    "Ok7UUkuR4OPi/VBfgvrofnAeoJyo6Lnhg260CfE2JBgLMDW7BKYT5mZlWBHo/Ui/v5cHi9"
    "gvv5VRrY+5vzy9uDo8AJTAnRYPhqMEqhDQyD+JhKhrWgrSK7dGTPkEeJu9AnLrEzwhtNrz"
    "DNju60ZQp8FLqkCvDbVaXvKZ/Bb793Ot1uv9Pu9k5Pjvv9k9P2KdMNprsu6hf9JK4+8+Be"
    "8UFWtFP0BHWQEe9F8K+YKezlsee0ZTIXFlM+MAbG/DtwTX1NQjokT3ddZHfs9AjAYBpgyd"
    "+bTzjkcjfQ85ggm+gJws1czw6VK6d7DxpnlXrE1rBvj5ka01kdj2ajI1N7zCWIyCwX66H+"
    "2wT5bglijRkmnzOK/pIl6aJNfcvse+Tqwo85/I2UCvXEpr6c3pCAVwRyFwRSSPgl0smqVQ"
    "NgryGdzNmLleqrRPoNTNdHPQl4j3q56HLRKrgUZfVRijL10kLl6a3ztAfZ27olU8eKkcoc"
    "MpkjgqxErzBl0QCY614XXWJlgH1nA8vKTSlLm8aU891OvxdnEH5RlDPubs6ur9eTBI3iUy"
    "Jql6oqXEuHqwkpQJa3DvQXj008DbSgncJ6QDCsDOw/Jz42OJKtsY8sirB3aCKD/rUrJ6Rb"
    "qaYJcck9gsRIbRGU2CIgPjVI1mqWzxsEkwYy4m5HgjZ0O7msgYtSedd3cSY1KyTFidFWi1"
    "jUjNsbjD9YV/qOEjenJx2LPm3sSDuWP0VY59tDFbSlH7Tw/vzOYlfS9xhhjf4OHh1cPMoe"
    "WqiqJx1FtGpJF7akE5fKpvPEooHZvJIqULX968FZTESyOIs2CmfJrkac5EsAvWKkkJZD+g"
    "lYvmznKNZtBLh1lOH7Qf3+hS6r9EE2+ROEEvQvVH575idL5bL7nPk54W27nHt0ArV3LJEL"
    "ese5qYCLNvA2l9iObHsuUVa54V3lhjtIKUMipzBMhJtzgxcqV1EVegZxgp9xML1X1X0fpe"
    "jrHB33j0+7veO41otHikq8zeVc7AtpWrY0aERmqONs0U7XuL3C961WuY18N3MrJI/vVrkR"
    "ssNFbV+WpJHv4uz1aCnZvBjxZnXlLHX1eKw6Fru/PUjVH6tn6dq/o1ZNjXUBcxdNp1lnkf"
    "NDWzBpYGS//X5pcqRV9hRFymLHJyks5O3LSQq1u195tIYneCQbN4myOlm1xbfDvOvFKOIc"
    "4ozMULTurZk25mBgzcsfSw2OBflct/JDprnyxXa+sJHFlhrI5pK1UBa5IW2pPLCdB/Ka9p"
    "kkJbdp/4H5iUv8zODNBDBR/tgA7kff6D7/q+t7+W+ufekvrrUhhi0TLH7xWr4HW2TSYl5v"
    "QWw6hEHXGi+Ca95GONRSQJc0fcWGqWo87bTxxHxcptSJ1Kui4rvbrj5qy3zV187/qq+tjr"
    "ztpqW3TEqS9aSo3giIa/+4DLLX9mhJ/ixaKe78Gu6sqnlVzStfBGACYwbN7fyQNlU+2M4H"
    "LKcjmyO0lRuyrJUn3tuXW2fQRcZMW69qI8GngpoWJCo7Oa+rjuBVcATvCboeIqU+qRJMGs"
    "HKayh8+G+qBMKRegPRPWrLFe9F1ft6+U4whVlV5Ze74SCP3MUmKZT5/xTQ+tniXdB3iHYB"
    "uByM4gozXUxycIhHp25wl+AGOz9s/vI/H65Xng=="
)
