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
CREATE TABLE IF NOT EXISTS "nekro_chat_admin" (
    "id" SERIAL NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "user_id" VARCHAR(255) NOT NULL,
    CONSTRAINT "uid_nekro_chat__chat_ke_52c846" UNIQUE ("chat_key", "user_id")
);
COMMENT ON TABLE "nekro_chat_admin" IS 'Someone whom the operator made an admin of one chat.';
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
CREATE TABLE IF NOT EXISTS "nekro_flow" (
    "id" BIGSERIAL NOT NULL PRIMARY KEY,
    "chat_key" VARCHAR(255) NOT NULL,
    "workspace" VARCHAR(255) NOT NULL,
    "goal" TEXT NOT NULL,
    "argument" TEXT NOT NULL,
    "owner_id" TEXT NOT NULL,
    "owner_name" TEXT NOT NULL,
    "owner_role" SMALLINT NOT NULL,
    "by_plugin" BOOL NOT NULL,
    "alone" BOOL NOT NULL,
    "created" BIGINT NOT NULL,
    "closed" BOOL NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_chat_ke_df0d16" ON "nekro_flow" ("chat_key");
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_workspa_80f77e" ON "nekro_flow" ("workspace");
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_closed_031d5f" ON "nekro_flow" ("closed");
CREATE TABLE IF NOT EXISTS "nekro_saved_flow" (
    "id" BIGSERIAL NOT NULL PRIMARY KEY,
    "workspace" VARCHAR(255) NOT NULL,
    "name" TEXT NOT NULL,
    "goal" TEXT NOT NULL,
    "tasks" TEXT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "owner_id" TEXT NOT NULL,
    "owner_name" TEXT NOT NULL,
    "owner_role" SMALLINT NOT NULL,
    "by_plugin" BOOL NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_task_log" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "text" TEXT NOT NULL,
    "progress" TEXT NOT NULL
);
COMMENT ON TABLE "nekro_task_log" IS 'Apart from its task, because it changes often and is written behind.';
CREATE TABLE IF NOT EXISTS "nekro_task" (
    "id" BIGSERIAL NOT NULL PRIMARY KEY,
    "flow" BIGINT NOT NULL,
    "name" TEXT NOT NULL,
    "kind" VARCHAR(32) NOT NULL,
    "spec" TEXT NOT NULL,
    "after" TEXT NOT NULL,
    "minutes" DOUBLE PRECISION NOT NULL,
    "retries" SMALLINT NOT NULL,
    "state" VARCHAR(16) NOT NULL,
    "attempts" SMALLINT NOT NULL,
    "started" BIGINT NOT NULL,
    "ended" BIGINT NOT NULL,
    "result" TEXT NOT NULL,
    "error" TEXT NOT NULL,
    "files" TEXT NOT NULL,
    "kept" TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_task_flow_4fd456" ON "nekro_task" ("flow");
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
    "endpoint" VARCHAR(255) NOT NULL,
    "detail" TEXT NOT NULL,
    "prompt_tokens" BIGINT NOT NULL,
    "completion_tokens" BIGINT NOT NULL,
    "milliseconds" BIGINT NOT NULL,
    "prompt" TEXT NOT NULL,
    "rounds" TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_chat_ke_7337f0" ON "nekro_turn" ("chat_key", "id");
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_time_ff6f46" ON "nekro_turn" ("time", "chat_key", "endpoint", "outcome", "milliseconds");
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
CREATE TABLE IF NOT EXISTS "nekro_binding" (
    "chat_key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "workspace" VARCHAR(255) NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_workspace" (
    "key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "archived" BOOL NOT NULL,
    "instructions" TEXT NOT NULL,
    "variables" TEXT NOT NULL,
    "secrets" TEXT NOT NULL,
    "hosts" TEXT NOT NULL,
    "mcp" TEXT NOT NULL,
    "quotas" TEXT NOT NULL,
    "grants" TEXT NOT NULL
);
COMMENT ON TABLE "nekro_workspace" IS 'A chat''s own workspace has a row only once something is set for it.';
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
    "eJztXW1v4zYS/iuEv7QH+BaJk01yh8MByXbbpsgmxSa9K7AoBFqibV0kUiWpuOnLfz9Stl"
    "5N2aRiy7LML5u1OCPLD0fDZ4ZD8o8BRs+UvPswg/wzmQ/+Cf4YYBgi8Z9KyxAMYBRl1+Vn"
    "DsdBLum4QjIRGzNOoctFywQGDIlLHmIu9SPuEyyu4jgI5EXiCkEfT/NLMfZ/jZHDyRTxGa"
    "Ki4csv4rKPPfQbYunH6NmZ+CjwSk/7jF7llycNDn+Nkovi4em3iaj8vrHjkiAOcUE8euUz"
    "gjN58Tzy6hRhRCFHXuEnyCdc/t700uJpxQVOY5Q9ppdf8NAExgEv/OSxk18bOM79w5Pz+P"
    "HJcQYGILkES4B9zFmCQAh/cwKEp3wmPo7ev/9r8UU5Egsx+Y3/uf784fvrz18Lqb/JrySi"
    "nxZdeL9sGi3a/kpuAjlc3CaBvmAZ8u8K2E/oN76Ccyq6HaDTCznSuYVlsA52BPQaXJ8+/v"
    "wk7xwy9mtQhPPrT9c/J0iHr8uWu4f771LxAvwf7h5uEtRzlCPqvwhsVoG+ISRAEKsNu6BV"
    "wXws1HYFenalXdxvHh7uSrjf3FaB/enTzcfPX58mnSCEfJ5cvr1/qqANXZfEmGuadUHaWr"
    "axZc98xgl9dSaUhArz9qe3mKutu6pZAd9fdMkuwD/Zlfueyif4+z9Go7Ozy9HJ2cXV+/PL"
    "y/dXJ1dCNnnc1abLda/E7XfSuEt9oLJ27r8gByrsfR38JTWLvT72krZMnguDqbwwhu7zHF"
    "LPWWkhI1Inu9oUjsLqFYjhNMFS/m75wAsu9wkxJhrURK/QuJnrhQvhndO9LwPJKp0lW8Nx"
    "OBZiQqZ8ffk0ju8NfqkliL5nZusL+e0Y+X4JYosepp4zFvtLl6QXddobZg+Rqxde5sU7Ym"
    "TquU57Pr0nBm8J5D4IZMHhG7iTslYPYG/BnTyLH2aUV1nK99Bdn15owHt6UYuubCqDy31V"
    "HmWdp041rJ9u7KdlAIk849CnpGZDn4bYI/FTqaHbLilZr63jtZeQGeRpKxo9gLltTkJJoA"
    "D7MYRBUOtUUp3e+JOz0eVF5kHkh3U+4/HT9d3dqpPgS/vUsNpU1Jqrsbl6iEM/YKtA/8DE"
    "g1eBLkhXsL4nGO0M7H9NYuxKJME49gPuY/bO813+7311QjWN7XkIG87P5Ep2esZgeobE3C"
    "Wq0ayeNxRUehiNnI00aMPZqJY1yKaK340pVlKztQFJrtRoEFsmQjuD8ZHNCHwQMQ3C3IdB"
    "TfVHqX24uQYkk9eaGhg8zRCQXSAc5lcMRJCxOaHeEEAQkKmPAaEAYnD94y3g5Bnhd+ABB6"
    "+idQbZDJAJQNCdAZ+BZxTxd4NKF2//7m+oT1G9WG+ee1i+PV2fehidnl+eX51dnGdvUXZl"
    "3cuzeVLBZqd2mJ3y/CliCiZeD2+u0bu6qtPRlQ6+o6t6gGVbZa7G1lG1EOmIMSmBxojXFJ"
    "RsrvUAic03PuN+ECBPzWtKzZtpjZeK67Ga78lcNAlyAeQMtqQTYIwQBtltBAXBHpjLRi7/"
    "cQnjQES5glSAAIr/e/B10eJzMIdsldrs5ivewG+6Mb/foRGjnUrcA5nt79c0BkUyHeU5sY"
    "h0AjPwV1RtHzTrgxef+bzBPF5Zz6LfDP2Jj302awB/RdHi3wx/MXgbBWaw5Rq6liZPT090"
    "grKT+pjsZCUJKhNBilmRtTnQTMea88HFCcSNQ4RrFr8VWzWihKW0XpBwDeTs5YKCQxAFsc"
    "xIRrHg45iThKYn/b9K/U0UFYT+i+hyESAk02rJrItLoiS1IIn4L29JZ9pq6vaqqUtdqB1v"
    "lbR6mATdTTFN+oJoFyylChZhzSLTPa7d7T+6na6n2SG07Relcygd9irWypKaoritqbEl0U"
    "dJvz+hkNDXugWJadtm6h0msnrE+wEjwZJFLywo9BwyECBIMfIEcV4m1FdZt7aW6aJGFo//"
    "J0iZXbzYZbrdicmNffsmu9rooOs5LA9shwcWHLqBKZe1epep3U1kvsTMZJ1LRaUHQLdu3x"
    "GCz+aruEpaPYC9DfteYmZi3xWVHgDdtn3Lv7rrYjLZPUfwgc+6EsH7YUQoh9g1Xg1X1mwv"
    "nj/blYfY3pq4UgGawWqjkp5dcGSw4MgmogbtlzXErEFJSUHJQv8W6A3LHlINW/TQcDOEOE"
    "JU2K6w3rEis7R2M4qq6o7W3vUz09el1PcjialbuyNfWWKomQZ3WKKilw2/BsttkWRx+Hzm"
    "uzMAweI+gCLGFbXneipNN/ezOfBu5sCXtmXaCyW1XQ0Vfe0NOwNht088Ev5pt4banYF3g/"
    "Bce6GP1Uwna9pMcRKnBqW8Hr95JCEiGAmeQsKkOJZE0h4IBSH0kFz/n9xMLveXYurJ/6Y3"
    "UZffFtyyiKFoNvNvtxHY0zYCdnBtZ3BNrd0A5oKKRbnrHv5R7pGp9vBZ02YPv1jR4CQbbm"
    "r5+Hrwlf53cX955xVPnJZkya92OrEe4kBc855j07xLdf1KrmHdip7ztoNki4OkIc5FHYuz"
    "ZnFF5uQNgC4pWaT1kH6BQaxbv5LJ9gLcNkpXukH9fkSUEQzV5K/QqEH/FsLbZ366VE5dbV"
    "XvE7ZbatWhHWwuzjV8wcV5rSuQTRt4GyVhpFuUnAtb33BQvuERcS6QqAkM88bNvoEthHcR"
    "FWaLdpPHs/m4febj7IrrnU9z7XWM6xS+2xrlNvJdZQFxHd/dZQHxHge1rgxJ3wZkrh6P0p"
    "bNg9EkWIrthaXahKNdELrnQpjdD1NzQp9ZBFVLCepxLilZoLWAnhKo2MhSGYalor2gAm2v"
    "LYJ0mm0RpoF1UbwH5S1to03muGbCWYl2Udxad2O8DVYrlhUs5o0xb3L4XFmzT6WL21hxN3"
    "516maV1664K+nZFXcGK+5gsIx5DdDOdCzSBkjbEzH2V8cfEGa8ijdX2pmZr8Qzh2nl3cgu"
    "PcIX5NWnmErNw82THlLcZpuOONvU3TTIccyLdORErh5FLTbf1A7OHLJn3b1sMlm7G23X0/"
    "x9c7s2UWcTdceBuU3U2USdDaybBtZPgqLckZpKwkLjcGNQLcmOExC9UsLBdQQpBxNKQuBz"
    "BqTyEIyRC2OG5PmZYszHU8QAmXCEk4M3fQbm1Ofy4xjNhD0otlHZ0k07GNZ3v9C5E3F9p3"
    "dk7s0scETJlCKmCIPqyswzcYv2AZWZS/9fPzLoDws2y3qc3jjNsOvjn2rYba2aTofZfGs7"
    "Y6A9WCNLYJ2NNPJXZ6Pa9JVsWtmm3dXMsaaiNsWaVX2I6Eax35oSvUzW7rae7cro45irdu"
    "79NiCwbkvGXKcC5EQqHeAbvgazbx5+urn7CH78/PHD7ePtw33JgS4ay/mOzx+v7yogUyS+"
    "XgXy+rxdQa03eyRvI2PHuPjNJqNRptDD4Wj75zxBzlEYcWNzLepZey3bKzUulyso9QbMlo"
    "MDubmnIeqZisW8GeYUMfkrVkBXhmS5sE2UGYdkiFKiIL5KoDNZi7MxzhM/0D7OKZO1AUZ+"
    "NrtqgxYleqnocQe3HUmG+yGiNdnwtGm4OR0uRW0+vM+52MNb49634jfxANMpok6DE8cqmn"
    "0qDWo71nhBmDvykXUpWUmhF7beNjNzKVEUbSnRTkUt/zVG+Xflqkolyr+rF1Naa9YqtUfy"
    "+FJIVUe5ratDLOnZOkSTBcMJ8TehJ7lGL0x81xObEXwNCFSQcGX4V5A+7ghwZak1MVjbUF"
    "aw410DVrEA0KC0pKpiUW+MepP1DVXd3uTum04+dSSFFNOa47rSluHmBJKQ3Hn+qHykljxN"
    "awi+ZMdxF9sQ9iKytCcSc5csREI/CHyGRCcKVOwBpDYfdSiUbzf5KPM8lM0/NTP2lSSgiW"
    "0XVHpo2tuPZpaHVgtmrTsdWNGwk4LZWtZ87NS11oKKtVYNay1SFV2Mizo9iGFaGOs8xKGv"
    "uxNJLtwDcPewCi+MuKDxzwgr/O86erGi2psAse3N5wSOAZLP2qgflOq2L5r1RSnmNOqGqq"
    "btgWY9UHf4lDq5XXf41BGzQEpipfEqAcyFjxvAbuT2fpJxjTq5lzUNN2b3Yimqld4bPGAE"
    "PPj6FQNydwsyAaLXQcpXwfg1+SyzNav7ZJipdrDczOb3tPJ7oo9Ngp2leP8O+Dg90VkRdF"
    "K/IujEHt28n2iyPmZXl5DtJVzvUckNReJnM9VKt3Vuu6hlufNbuLON5m00b/siARO6M+Q1"
    "64eqqu2DhiXcjPuhRKhRN6i0bU/o90Q34tobAXLtUdOFxuHG2Ha8ENaKbney+KkbpL1Dx9"
    "FvkbLboxb2g3w3nMR/0+5Su4lS82ZHUep8ja1kk1TVVwyQOQaZLphBBiCgZA4IDmRKS1xj"
    "JBReQ3ST3PiVIQ4mhAJfkSHb0j3f4KwM/ZR1UW9wUZC6M/9FuTPG2qPSCmp2mYnBMhNffm"
    "eczCLo7iFbVbH1Asa5nRdIfQmE7vxSSd6uP8n2LkIuRaoMmXp7wlzaQphCOCPKFKMSwEzW"
    "wpcVOriRptdcSlpnaewsf40Jh7o2mgtbI83OI6MQa7/kufBxA9iNaO4aUd+dDVbjuGXDcE"
    "0EB3ORzmxwcyy724xOzy/Pr84uzrNUZHZlXQZycx3BC6LMcF14QcWmb/TmuuU7ZYDwUryH"
    "6J6e6NVrrCvYWK3YIJgjVSHBD48P93XzeZlKBWU5TIA/gSx8O0C014ArwVjPpaq0SYIjKL"
    "o84CW9wd4PMPnr/+K18gk="
)
