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
    "eJztXW1v2zgS/iuEv7QH5IrESZPc4XBA0u3uZpEmRZO9W2CxEGiJtnWRSJWk4ub2+t+PlK"
    "1XUzap2LIs80tTizOy/HA0fGY4JP8cYPREybsPU8i/kNng7+DPAYYhEv+ptByBAYyi7Lr8"
    "zOEoyCUdV0gmYiPGKXS5aBnDgCFxyUPMpX7EfYLFVRwHgbxIXCHo40l+Kcb+1xg5nEwQny"
    "IqGn7/Q1z2sYe+IZZ+jJ6csY8Cr/S0T+hFfnnS4PCXKLkoHp7+mIjK7xs5LgniEBfEoxc+"
    "JTiTF88jr04QRhRy5BV+gnzCxe9NL82fVlzgNEbZY3r5BQ+NYRzwwk8eOfm1gePc3T86Dx"
    "8fHWdgAJJLsATYx5wlCITwmxMgPOFT8XH4/v33+RflSMzF5Df+6+rLh5+vvrwVUn+RX0lE"
    "P8278G7RNJy3fU9uAjmc3yaBvmAZ8u8S2I/oG1/CORXdDNDphRzp3MIyWAdbAnoFro8ff3"
    "uUdw4Z+xoU4Xz76eq3BOnwZdFye3/3UypegP/D7f11gnqOckT9Z4HNMtDXhAQIYrVhF7Qq"
    "mI+E2rZAz660i/v1/f1tCffrmyqwv366/vjl7UnSCULI58nlm7vHCtrQdUmMuaZZF6StZR"
    "tb9tRnnNAXZ0xJqDBvf3KDudq6q5oV8P15l2wD/ONtue+JfIK//m04PD29GB6fnl++P7u4"
    "eH95fClkk8ddbrpY9Urc/CSNu9QHKmvn/jNyoMLeV8FfUrPY62Mvacv4qTCYygsj6D7NIP"
    "WcpRYyJHWyy03hMKxegRhOEizl75YPPOdynxBjokFN9AqN67leOBfeOt37fSBZpbNgazgO"
    "R0JMyJSvL57G8b3BH7UE0ffMbH0uvxkj3y1BbNHD1HPGYn/pkvSiTnvD7D5y9cLLPH9HjE"
    "w912nPp/fE4C2B3AWBLDh8A3dS1uoB7C24kyfxw4zyKgv5Hrrrk3MNeE/Oa9GVTWVwua/K"
    "o6zy1KmG9dON/bQMIJFnHPqU1Gzo0xB7JH4qNXTbJSXrtXW89gIygzxtRaMHMLfNSSgJFG"
    "A/hDAIap1KqtMbf3I6vDjPPIj8sMpnPHy6ur1ddhJ8YZ8aVpuKWnM1NlcPcegHbBnoX5h4"
    "8CrQBekK1ncEo62B/Y9xjF2JJBjFfsB9zN55vsv/uatOqKaxPQ9hw/mZXMlOzxhMz5CYu0"
    "Q1mtXzhoJKD6OR06EGbTgd1rIG2VTxuzHFSmq2MiDJlRoNYotEaGcwPrAZgQ8ipkGY+zCo"
    "qf4otR+trwHJ5LWmBgaPUwRkFwiH+YaBCDI2I9Q7AhAEZOJjQCiAGFx9vgGcPCH8Dtzj4E"
    "W0TiGbAjIGCLpT4DPwhCL+blDp4s3f/RX1KaoX69VzD4u3p+tTD8OTs4uzy9Pzs+wtyq6s"
    "ennWTyrY7NQWs1OeP0FMwcTr4c01eldXdTK81MF3eFkPsGyrzNXYOqoWIh0xJiXQGPGagp"
    "LNte4hsfnBZ9wPAuSpeU2peT2t8VJxPVbzM5mJJkEugJzBlnQCjBDCILuNoCDYAzPZyOU/"
    "LmEciChXkAoQQPF/D77MW3wOZpAtU5vtfMUr+E035vc7NGK0U4m7J7P9/ZrGoEimozwnFp"
    "FOYAb+kqrtg2Z98OwznzeYxyvrWfSboT/2sc+mDeCvKFr8m+EvBm+jwAy2XEPX0uTpybFO"
    "UHZcH5MdLyVBZSJIMSuyMgea6Vhz3rs4gbhxiHDN4rdiq0aUsJDWCxKugJy9nFNwCKIglh"
    "nJKBZ8HHOS0PSk/5epv4migtD/LrpcBAjJtFoy6+KSKEktSCL+x2vSmbaaur1q6lIXasdb"
    "Ja0eJkG3U0yTviDaBUupgkVYs8h0h2t3+49up+tptght+0XpHEqHvYy1sqSmKG5ramxJ9E"
    "HS708oJPSlbkFi2raeeoeJrB7xvsdIsGTRC3MKPYMMBAhSjDxBnBcJ9WXWra1luqiRxaP/"
    "CFJmFy92mW53YnJj177Jrjba63oOywPb4YEFh25gymWt3mVqtxOZLzAzWedSUekB0K3bd4"
    "Tgk/kqrpJWD2Bvw74XmJnYd0WlB0C3bd/yr+66mEx2xxF84LOuRPB+GBHKIXaNV8OVNduL"
    "50+35SE2tyauVIBmsNqopGcXHBksOLKJqEH7ZQ0xa1BSUlCy0L8GesOyh1TDFj003Awhjh"
    "AVtiusd6TILK3cjKKquqW1d/3M9HUp9f1AYurW7shXljjSTIM7LFHRy4ZfgcW2SLI4fDb1"
    "3SmAYH4fQBHjitpzPZWmm/vZHHg3c+AL2zLthZLatoaKvvaGnYGw2yceCP+0W0Ntz8C7QX"
    "iuvNDHaqaTNa2nOIlTg1Jej988kBARjARPIWFSHEsiaQ+EghB6SK7/T24ml/tLMfXkf9Ob"
    "qMtvC25ZxFA0m/m32wjsaBsBO7i2M7im1m4Ac0HFotx1D/8g98hUe/isab2Hn69ocJINN7"
    "V8fD34Sv87v7+885InTkuy5Fc7nVgPsSeuecexad6lun4l17BuRc9520GyxUHSEOeijsVZ"
    "s7gic/IGQJeULNJ6SD/DINatX8lkewFuG6Ur3aB+nxFlBEM1+Ss0atC/ufDmmZ8ulVNXW9"
    "X7hM2WWnVoB5vzMw1fcH5W6wpk0xreRkkY6RYl58LWN+yVb3hAnAskagLDvHG9b2Bz4W1E"
    "hdmi3eTxbD5ul/k4u+J669NcOx3jOoXvpka5tXxXWUBcx3e3WUC8w0GtK0PSjwGZqcejtG"
    "X9YDQOFmI7Yak24WgXhO64EGb7w9SM0CcWQdVSgnqcS0oWaC2gJwQqNrJUhmGpaC+oQNtr"
    "iyCdZFuEaWBdFO9BeUvbaJMZrplwVqJdFLfW3Rhvg9WKZQWLeWPMmxw+V9bsU+niJlbcjV"
    "6culnllSvuSnp2xZ3Bijt7TsPuqssDwozXluZKWzPzJZa9n1bejZzHA3xGXn3io9R8tD4V"
    "L8VtDuSAcyDdDc4PI1vfkXOiesSlbRakHZw5ZE+6O6xksnaP1K4nn/vmdm36yKaPDgNzmz"
    "6y6SMbWDcNrB8FRbklNfVthcajtUG1JDtOQPQK3AZXEaQcjCkJgc8ZkMpHYIRcGDMkT3UU"
    "Yz6eIAbImCOcHAfpMzCjPpcfR2gq7EGxuceGbtrBsL775bediOs7vU9wb+YmI0omFDFFGF"
    "RX/JyJW7T3qPhZ+v/6kUF/WLBZ1sP0xmmGXR//VMNuttR0OszmW9sZA+1xD1kC63Sokb86"
    "Hdamr2TT0ubhrmaONRW1KdasTk9EN4pdwJToZbJ2D/Bsr0Afx1y1n+yPAYF1GwXmOhUgx1"
    "JpD9/wFZj9cP/r9e1H8PnLxw83Dzf3dyUHOm8s5zu+fLy6XTqFXny9CuTVebuCWm927t1E"
    "xo5x8ZtNRqNMoYfD0eZPH4KcozDixuZa1LP2WrZXalwuV1DqDZgtBwdyy0lD1DMVi3kzzC"
    "li8lcsga4MyXJhmygzDskQpURBfJVAZ7IWZ2Ocx36gfchQJmsDjPzEcNW2IUr0UtHDDm47"
    "kgz3Q0RrsuFp09H6dLgUtfnwPudi92/ldd+K38QDTCaIOg3Owapo9qk0qO1Y4xlh7shH1q"
    "VkJYVe2HrbzMylRFG0pUQ7FbX81xjl/y7olwbKqai15ial9kgeqgmp6oCxVXWIJT1bh2iw"
    "jBUmxN+EnuQavTDxbU9sRvAlIFBBwpXhX0H6sCPApaXWxGBtQ1nBjncNWMUcQIPSkqqKRb"
    "0x6k3WN1R1e5O7bzr51JEUUkxrDpFKW47WJ5CE5NbzR+WDntIznmzBu00p7QFr205KqXNH"
    "qvfV1pfSeCamXVDpoWVvPh5ZHIYsuLHuhF5Fw07rZatRY+4Ss52pCyrWWjWs1UMc+rq7XO"
    "TCNvhossIrjLigiE8IKzzDqnFvSbU3wUfbG5sJHAMkn7VRPyjVbV8064vQD8RQg8SzqAbK"
    "lWfIVzRtDzTrgbrjdtSJ07rjdg6Yn1ASK41XCWAufNgAdiNv9Ktk3OrEUdZ0tDZzFEtRrd"
    "TR4B4j4MGXNwzInRMWJ4Mj7EVEQAdGLyuOGzdT7WApk008aSWeRB+bhDoL8f4daXByrLPa"
    "5Lh+tcmxPax2Nym91ClpxpNF8V5A3HZMSZH42Uy1imqV2y5qWe78Gu5so3kbzdu+SMCE7h"
    "R5zfqhqmr7oGF5MON+KBFq1A0qbdsT+j3Rjbj2WoBce7huofFobWw7mgtrRbdbWVjTDdLe"
    "oQO4N0jZ7Tb+u0G+G07i32l3qd1EqXm9oyh1vsY2pUmq6g0DZIZBpgumkAEIKJkBggOZ0h"
    "LXGAmF1xDdJDcVZYiDMaHAV2TINnTPVzgrQz9lXdQrXBSk7tR/Vu66sGoNQ1HNLmEwWMLg"
    "y++Mk1kE3f1Jqyq2XsA4t/MMqS+B0J1fKsnbtQ3ZvjjIpUiVIVNvfZdLWwizmXo30nztF5"
    "L2bTd+27/GhENdK82FrZFmhzVRiLVf81z4sAHsRjhyhajvTgfLgcii4WhFCAJzkc7s/nEo"
    "W38MT84uzi5Pz8+yXFp2ZVUKbf1E+DOizHDRbEHF5h/0JmvlO2WA8EK8h+ieHOsVHKyqOF"
    "guOSCYI9VM+C8P93d1E1KZSgVlOUyA/wFZubWHaK8AV4KxmktVaZMEhzAuT79Ib7Dz0x2+"
    "/x94SpJx"
)
