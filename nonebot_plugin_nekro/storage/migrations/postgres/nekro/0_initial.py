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
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_chat_ke_7337f0" ON "nekro_turn" ("chat_key", "id");
CREATE INDEX IF NOT EXISTS "idx_nekro_turn_time_4979d4" ON "nekro_turn" ("time", "chat_key", "outcome", "milliseconds");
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
    "eJztXW1v4zYS/iuEv7QH+BaJk01yh8MByXbbpsgmxSa9K7AoBFqibV0k0iWpeHO9/vcjZb"
    "2bsknFlmWZXzZrcUaWH46GzwyH5B8DjJ4pefdhBvlnshj8HfwxwDBE4j+VliEYwPk8uy4/"
    "czgOcknHFZKx2JhxCl0uWiYwYEhc8hBzqT/nPsHiKo6CQF4krhD08TS/FGH/9wg5nEwRny"
    "EqGr78Ji772ENfEUs/zp+diY8Cr/S0z+hVfnnc4PDXeXxRPDz9PhaV3zd2XBJEIS6Iz1/5"
    "jOBMXjyPvDpFGFHIkVf4CfIJk9+bXlo+rbjAaYSyx/TyCx6awCjghZ88dvJrA8e5f3hyHj"
    "8+Oc7AACSXYAmwjzmLEQjhVydAeMpn4uPo/fs/l1+UI7EUk9/4r+vPH368/vytkPqL/Eoi"
    "+mnZhfdJ02jZ9md8E8jh8jYx9AXLkH9XwH5CX/kKzqnodoBOL+RI5xaWwTrYEdBrcH36+O"
    "uTvHPI2O9BEc5vP13/GiMdviYtdw/3P6TiBfg/3D3cxKjnKM+p/yKwWQX6hpAAQaw27IJW"
    "BfOxUNsV6NmVdnG/eXi4K+F+c1sF9pdPNx8/f3sad4IQ8nl8+fb+qYI2dF0SYa5p1gVpa9"
    "nGlj3zGSf01ZlQEirM25/eYq627qpmBXx/2SW7AP9kV+57Kp/gr38bjc7OLkcnZxdX788v"
    "L99fnVwJ2fhxV5su170Stz9I4y71gcrauf+CHKiw93Xwl9Qs9vrYS9oyeS4MpvLCGLrPC0"
    "g9Z6WFjEid7GpTOAqrVyCG0xhL+bvlAy+53CfEmGhQE71C42auFy6Fd073vgwkq3QStoaj"
    "cCzEhEz5evI0ju8NfqsliL5nZutL+e0Y+X4JYosepp4zFvtLl6QXddobZg+Rqxde5uU7Ym"
    "TquU57Pr0nBm8J5D4IZMHhG7iTslYPYG/BnTyLH2aUV0nke+iuTy804D29qEVXNpXB5b4q"
    "j7LOU6ca1k839tMygESecehTUrOhT0Pskfip1NBtl5Ss19bx2glkBnnaikYPYG6bk1ASKM"
    "B+DGEQ1DqVVKc3/uRsdHmReRD5YZ3PePx0fXe36iR4Yp8aVpuKWnM1NlcPcegHbBXon5h4"
    "8CrQBekK1vcEo52B/Y9JhF2JJBhHfsB9zN55vsv/ua9OqKaxPQ9hw/mZXMlOzxhMz5CIu0"
    "Q1mtXzhoJKD6ORs5EGbTgb1bIG2VTxuxHFSmq2NiDJlRoNYkkitDMYH9mMwAcR0yDMfRjU"
    "VH+U2oeba0Ayea2pgcHTDAHZBcJhfsPAHDK2INQbAggCMvUxIBRADK5/vgWcPCP8Djzg4F"
    "W0ziCbATIBCLoz4DPwjOb83aDSxdu/+xvqU1Qv1pvnHpK3p+tTD6PT88vzq7OL8+wtyq6s"
    "e3k2TyrY7NQOs1OeP0VMwcTr4c01eldXdTq60sF3dFUPsGyrzNXYOqoWIh0xJsXQGPGagp"
    "LNtR4gsfnOZ9wPAuSpeU2peTOt8VJxPVbzI1mIJkEugJzBlnQCjBHCILuNoCDYAwvZyOU/"
    "LmEciChXkAoQQPF/D74uW3wOFpCtUpvdfMUb+E035vc7NGK0U4l7ILP9/ZrGoEimozwnEp"
    "FOYAb+iqrtg2Z98OIznzeYxyvrWfSboT/xsc9mDeCvKFr8m+EvBm+jwAy2XEPX0uTp6YlO"
    "UHZSH5OdrCRBZSJIMSuyNgea6VhzPrg4gbhRiHDN4rdiq0aUkEjrBQnXQM5eLik4BPMgkh"
    "nJeST4OOYkpulx/69SfxNFBaH/IrpcBAjxtFo86+KSeZxakET8t7ekM201dXvV1KUu1I63"
    "Slo9TILuppgmfUG0C5ZSBYuwZpHpHtfu9h/dTtfT7BDa9ovSOZQOexVrZUlNUdzW1NiS6K"
    "Ok359QSOhr3YLEtG0z9Q5jWT3i/YCRYMmiF5YUegEZCBCkGHmCOCcJ9VXWra1luqiRReP/"
    "CFJmFy92mW53YnJj377JrjY66HoOywPb4YEFh25gymWt3mVqdxOZJ5iZrHOpqPQA6Nbte4"
    "7gs/kqrpJWD2Bvw74TzEzsu6LSA6Dbtm/5V3ddTCa75wg+8FlXIng/nBPKIXaNV8OVNduL"
    "58925SG2tyauVIBmsNqopGcXHBksOLKJqEH7ZQ0Ra1BSUlCy0L8FesOyh1TDFj003Awhmi"
    "MqbFdY71iRWVq7GUVVdUdr7/qZ6etS6vuRRNSt3ZGvLDHUTIM7LFbRy4Zfg2RbJFkcvpj5"
    "7gxAsLwPoIhxRe25nkrTzf1sDrybOfDEtkx7oaS2q6Gir71hZyDs9olHwj/t1lC7M/BuEJ"
    "5rL/SxmulkTZspTuzUoJTX4zePJEQEI8FTSBgXx5K5tAdCQQg9JNf/xzeTy/2lmHryv+lN"
    "1OW3BbcsYiiazfzbbQT2tI2AHVzbGVxTazeAuaBiUe66h3+Ue2SqPXzWtNnDL1c0OPGGm1"
    "o+vh58pf9d3l/eecUTpyVZ8qudTqyHOBDXvOfYNO9SXb+Sa1i3oue87SDZ4iBpiHNRx+Ks"
    "WVyROXkDoEtKFmk9pF9gEOnWr2SyvQC3jdKVblC/nxFlBEM1+Ss0atC/pfD2mZ8ulVNXW9"
    "X7hO2WWnVoB5uLcw1fcHFe6wpk0wbeRkk41y1KzoWtbzgo3/CIOBdI1ASGeeNm38CWwruI"
    "CrNFu/Hj2XzcPvNxdsX1zqe59jrGdQrfbY1yG/musoC4ju/usoB4j4NaV4ak7wOyUI9Hac"
    "vmwWgSJGJ7Yak24WgXhO65EGb3w9SC0Gc2h6qlBPU4l5Qs0FpATwlUbGSpDMNS0V5QgbbX"
    "FkE6zbYI08C6KN6D8pa20SYLXDPhrES7KG6tuzHeBqsVywoW88aYNzl8rqzZp9LFbay4G7"
    "86dbPKa1fclfTsijuDFXf2nIb9VZcHhBmvLc2VdmbmKyz7MK28GzmPR/iCvPrER6l5uDkV"
    "L8VtDuSIcyDdDc6PI1vfkXOiesSlbRakHZw5ZM+6O6xksnaP1K4nn/vmdm36yKaPjgNzmz"
    "6y6SMbWDcNrJ8ERbkjNfVthcbhxqBakh0nIHoFboPrOaQcTCgJgc8ZkMpDMEYujBiSpzqK"
    "MR9PEQNkwhGOj4P0GVhQn8uPYzQT9qDY3GNLN+1gWN/98ttOxPWd3ie4N3OTc0qmFDFFGF"
    "RX/JyJW7QPqPhZ+v/6kUF/WLBZ1uP0xmmGXR//VMNuttR0OszmW9sZA+1xD1kC62ykkb86"
    "G9Wmr2TTyubhrmaONRW1KdasTk9EN4pdwJToZbJ2D/Bsr0AfR1y1n+z3AYF1GwXmOhUgJ1"
    "LpAN/wNZh99/DLzd1H8PPnjx9uH28f7ksOdNlYznd8/nh9t3IKvfh6Fcjr83YFtd7s3LuN"
    "jB3j4jebjEaZQg+Ho+2fPgQ5R+GcG5trUc/aa9leqXG5XEGpN2C2HBzILScNUc9ULObNMK"
    "eIyV+xAroyJMuFbaLMOCRDlBIF8VUCnclanI1xnviB9iFDmawNMPITw1XbhijRS0WPO7jt"
    "SDLcDxGtyYanTcPN6XApavPhfc7FHt7K674Vv4kHmE4RdRqcg1XR7FNpUNuxxgvC3JGPrE"
    "vJSgq9sPW2mZlLiaJoS4l2Kmr5rzHK/03olwbKqai15ial9kgeqgmp6oCxdXWIJT1bh2iw"
    "jBXGxN+EnuQavTDxXU9szuFrQKCChCvDv4L0cUeAK0uticHahrKCHe8asIolgAalJVUVi3"
    "pj1Jusb6jq9iZ333TyqSMppIjWHCKVtgw3J5CE5M7zR+WDnuQZT0PwJTskuthGIu6S5eXQ"
    "DwKfIdFxAgl7FKbNQR0KzdtNDsqewd5+zilJ35nYdkGlh6a9/QgmOT5ZsGndKcCKhp0IzN"
    "av5mOnrrUWVKy1alirhzj0dffFyIVtuNJkTVg454JUPiOs8AzrBr4V1d6EK21vhSZwDJB8"
    "1kb9oFS3fdGsL0rRkFE3VDVtDzTrgboDetSp1roDeo6Yn1ASKY1XCWAufNwAdiPT9Itk3O"
    "pUU9Y03JhriqSoVrJp8IAR8ODrNwzIvRaSs8QR9uZEQAfGr2sOKDdT7WDxk808aWWeRB+b"
    "hDqJeP8OQTg90VmfclK/PuXEHm+7n5xe6pQ048mieC8gbjumpEj8bKZad7XObRe1LHd+C3"
    "e20byN5m1fxGBCd4a8Zv1QVbV90LCgmHE/lAg16gaVtu0J/Z7oRlx7I0CuPY630DjcGNuO"
    "l8Ja0e1OluJ0g7R36MjuLVJ2u/H/fpDvhpP4d9pdajdRat7sKEqdr7GxaZyq+oYBssAg0w"
    "UzyAAElCwAwYFMaYlrjITCa4huktuQMsTBhFDgKzJkW7rnG5yVoZ+yLuoNLgpSd+a/KPdp"
    "WLfqoahmFz0YLHrw5XdG8SyC7o6mVRVbL2Cc23mB1JdA6M4vleTtaohsJx3kUqTKkKk3y8"
    "ulLYTZTL0713ztE0n7thu/7b9HhENdK82FrZFmxztRiLVf81z4uAHsRjhyjajvzgargUjS"
    "MFwTgsBcpDP7hRzLZiGj0/PL86uzi/Msl5ZdWZdC2zwR/oIoM1xmW1Cx+Qe9yVr5ThkgnI"
    "j3EN3TE72Cg3UVB6slBwRzpJoJ/+nx4b5uQipTqaAshwnwPyArtw4Q7TXgSjDWc6kqbZLg"
    "EMbleRnpDfZ+HsSf/wcxlqKt"
)
