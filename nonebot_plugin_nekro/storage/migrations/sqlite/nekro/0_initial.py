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
CREATE TABLE IF NOT EXISTS "nekro_flow" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "workspace" VARCHAR(255) NOT NULL,
    "goal" TEXT NOT NULL,
    "argument" TEXT NOT NULL,
    "owner_id" TEXT NOT NULL,
    "owner_name" TEXT NOT NULL,
    "owner_role" SMALLINT NOT NULL,
    "by_plugin" INT NOT NULL,
    "alone" INT NOT NULL,
    "created" BIGINT NOT NULL,
    "closed" INT NOT NULL
);
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_chat_ke_df0d16" ON "nekro_flow" ("chat_key");
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_workspa_80f77e" ON "nekro_flow" ("workspace");
CREATE INDEX IF NOT EXISTS "idx_nekro_flow_closed_031d5f" ON "nekro_flow" ("closed");
CREATE TABLE IF NOT EXISTS "nekro_saved_flow" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "workspace" VARCHAR(255) NOT NULL,
    "name" TEXT NOT NULL,
    "goal" TEXT NOT NULL,
    "tasks" TEXT NOT NULL,
    "chat_key" VARCHAR(255) NOT NULL,
    "owner_id" TEXT NOT NULL,
    "owner_name" TEXT NOT NULL,
    "owner_role" SMALLINT NOT NULL,
    "by_plugin" INT NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_task_log" (
    "id" BIGINT NOT NULL PRIMARY KEY,
    "text" TEXT NOT NULL,
    "progress" TEXT NOT NULL
) /* Apart from its task, because it changes often and is written behind. */;
CREATE TABLE IF NOT EXISTS "nekro_task" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "flow" BIGINT NOT NULL,
    "name" TEXT NOT NULL,
    "kind" VARCHAR(32) NOT NULL,
    "spec" TEXT NOT NULL,
    "after" TEXT NOT NULL,
    "minutes" REAL NOT NULL,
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
) /* One day's use of one endpoint by one chat. */;
CREATE INDEX IF NOT EXISTS "idx_nekro_usage_day_51ab61" ON "nekro_usage" ("day");
CREATE TABLE IF NOT EXISTS "nekro_binding" (
    "chat_key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "workspace" VARCHAR(255) NOT NULL
);
CREATE TABLE IF NOT EXISTS "nekro_workspace" (
    "key" VARCHAR(255) NOT NULL PRIMARY KEY,
    "archived" INT NOT NULL,
    "instructions" TEXT NOT NULL,
    "variables" TEXT NOT NULL,
    "secrets" TEXT NOT NULL,
    "hosts" TEXT NOT NULL,
    "mcp" TEXT NOT NULL,
    "quotas" TEXT NOT NULL,
    "grants" TEXT NOT NULL
) /* A chat's own workspace has a row only once something is set for it. */;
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
    "eJztXW1v4zYS/iuEv7QH+BaJk01yh8MByXbbpsgmxSa9K7AoBFqibV0k0iWpuOnLfz9S1r"
    "spm1RsWZb5pduQM7L8cDycGc4M/xhg9EzJuw8zyD+TxeCf4I8BhiES/1OZGYIBnM+zcfk3"
    "h+Mgp3RcQRmTjRmn0OViZgIDhsSQh5hL/Tn3CRajOAoCOUhcQejjaT4UYf/XCDmcTBGfIS"
    "omvvwihn3sod8QS/+cPzsTHwVe6W2f0av88HjC4a/zeFC8PP02JpWfN3ZcEkQhLpDPX/mM"
    "4IxevI8cnSKMKOTIK3wF+YbJ902Hlm8rBjiNUPaaXj7goQmMAl74ymMnHxs4zv3Dk/P48c"
    "lxBgYguQRLgH3MWYxACH9zAoSnfCb+HL1//9fyg3IklmTyE/9z/fnD99efvxZUf5MfScQ6"
    "LZfwPpkaLef+ih8COVw+Joa+IBny3xWwn9BvfAXnlHQ7QKcDOdK5hGWwDnYE9Bpcnz7+/C"
    "SfHDL2a1CE8+tP1z/HSIevyczdw/13KXkB/g93Dzcx6jnKc+q/CGxWgb4hJEAQqwW7wFXB"
    "fCzYdgV6NtIu7jcPD3cl3G9uq8D+9Onm4+evT+NFEEQ+j4dv758qaEPXJRHmmmJdoLaSbS"
    "zZM59xQl+dCSWhQrz96S3maumuclbA95dLsgvwT3alvqfyDf7+j9Ho7OxydHJ2cfX+/PLy"
    "/dXJlaCNX3d16nLdT+L2OyncpTVQSTv3X5ADFfK+Dv4Sm8VeH3tptkyeC5upHBhD93kBqe"
    "eszJARqaNdnQpHYXUEYjiNsZTfW77w0pb7hBgTE2pDrzC52dYLl8Q7N/e+DKRV6STWGo7C"
    "sSATNOXx5G0c3xv8Umsg+p6ZrC/ptyPk+zUQW9Qw9TZjcb10jfQiT3vb7CHa6oUf8/I3Yi"
    "TqOU97Or0nAm8NyH0YkAWFb6BOylw9gL0FdfIsvphRXCWh76G6Pr3QgPf0ohZdOVUGl/uq"
    "OMo6TZ1yWD3dWE9LBxJ5xq5Pic26Pg2xR+KrUkO1XWKyWltHayeQGcRpKxw9gLltm4SSQA"
    "H2YwiDoFappDy90Sdno8uLTIPIP9bpjMdP13d3q0qCJ/KpIbUpqRVXY3H1EId+wFaB/oGJ"
    "F68CXaCuYH1PMNoZ2P+aRNiVSIJx5Afcx+yd57v83/tahGoY2/MQNjyfyZns8YzB8QyJuE"
    "tUu1m93VBg6aE3cjbSMBvORrVWg5yq6N2IYqVpttYhyZkabWJJILQzGB/ZicAH4dMgzH0Y"
    "1GR/lOaHm3NAMnqto4HB0wwBuQRCYX7FwBwytiDUGwIIAjL1MSAUQAyuf7wFnDwj/A484O"
    "BVzM4gmwEyAQi6M+Az8Izm/N2gssTbf/ob8lNUP6w3nz0kv56uHz2MTs8vz6/OLs6zX1E2"
    "su7Hs/lQwUandhid8vwpYgpLvB7enKN3eVWnoysdfEdX9QDLucpZjc2jasHTEXtSDI2RXV"
    "NgsrHWAzRsvvEZ94MAeWq7pjS92azxUnI9q+Z7shBTwrgA8gRbmhNgjBAG2WOECYI9sJCT"
    "XP7HJYwD4eUKowIEUPy/B1+XMz4HC8hWTZvdfMQb7JtunO93aMdoJxP3QE77+3WMQZEMR3"
    "lOJDydwAz8FVa7Bs3W4MVnPm9wjlfms+g3Q3/iY5/NGsBfYbT4N8NfbN5GjhlsOYeupcPT"
    "0xMdp+yk3ic7WQmCykCQ4lRkbQw047HifHB+AnGjEOGa4rfirIaXkFDrOQnXQJ5eLk1wCO"
    "ZBJCOS80jY45iT2EyP13/V9DdhVBj0X8SSCwchPlaLT11cMo9DC9IQ/+Ut4UybTd1eNnVp"
    "CbX9rRJXD4Ogu0mmSX8g2glLKYNFWDPJdI+1u/1Ht9P5NDuEtv2kdA6lwl7FWplSUyS3OT"
    "U2Jfooze9PKCT0ta4gMZ3bbHqHMa2e4f2AkbCSxSosTegFZCBAkGLkCcM5CaivWt3aXKZF"
    "jSwa/08YZbZ4scvmdicON/atm2y10UHnc1g7sB07sKDQDUS5zNW7SO1uPPMEM5M6lwpLD4"
    "BuXb7nCD6bV3GVuHoAexvynWBmIt8Vlh4A3bZ8y39162Iy2j178IHPuuLB++GcUA6xa1wN"
    "V+Zsz58/25WG2F5NXCkBzaDaqMRnC44MCo5sIGrQflpDxBqklBSYLPRvgd4w7SHlsEkPDZ"
    "shRHNEhewK6R0rIktrm1FUWXdUe9fPSF+XQt+PJKJubUe+MsVQMwzusJhFLxp+DZK2SDI5"
    "fDHz3RmAYPkcQBHjitxzPZamzf1sDLybMfBEtkxXocS2q62ir6thTyBs+8QjsT9ta6jdCX"
    "g3DJ5rL/Sx2tLJpjabOLFSg5Jez755JCEiGAk7hYRxciyZS3kgFITQQ7L+P36YLPeXZOrD"
    "/6YPUaffFtSy8KFodvJv2wjsqY2A3Vzb2VxTaTeAucBiUe66hn+UPTLVGj6b2qzhlxUNTt"
    "xwU0vH14Ov1L/L58snr2jiNCVLfrTTiXqIA1HNe/ZN8yXV1Ss5h1UresrbbpItbpKGOBd5"
    "LM6ayRWZkjcAusRkkdZD+gUGkW7+SkbbC3DbSF3phun3I6KMYKg2/gqTGubfknj7lp+uKa"
    "fOtqrXCdtNtepQB5uLcw1dcHFeqwrk1Aa7jZJwrpuUnBNb3XBQuuERcS6QqHEM88nNuoEt"
    "iXfhFWZFu/Hr2XjcPuNxtuJ658dce93jOoXvtna5jfauMoG4zt7dZQLxHje1rmxJ3wZkod"
    "6P0pnNm9EkSMj2YqXagKMtCN1zIszut6kFoc9sDlWlBPU4l5gs0FpATwlUNLJUumEpaS9M"
    "gbZriyCdZi3CNLAukvcgvaVttMkC1xw4K9Euklvpboy3QbVimcFi3hjzJpfPlTn7lLq4jY"
    "q78atTd6q8tuKuxGcr7gwq7mCQ+LwGaGc8FmkDpO2NGPvL4w8IM67izZl2JuYr/sxhSnk3"
    "okuP8AV59SGm0vRw86GHJLfRpiOONnU3DHIc5yIduZGrR16LjTe1gzOH7Fm3l01Ga7vRdj"
    "3M3ze1awN1NlB3HJjbQJ0N1FnHuqlj/SRMlDtSk0lYmBxudKqlseMERC+VcHA9h5SDCSUh"
    "8DkDknkIxsiFEUPy/kyx5+MpYoBMOMLxxZs+Awvqc/nnGM2EPCjaqGzpoR1067uf6NwJv7"
    "7THZl7cwo8p2RKEVO4QXVp5hm5RfuA0syl/q/fGfS3BRtlPU5tnEbY9fFPOWxbq6bHYTbe"
    "2s4eaC/WyAJYZyON+NXZqDZ8JadW2rS7mjHWlNSGWLOsD+HdKPqtKdHLaG239awro48jru"
    "rc+21AYF1LxpynAuREMh3gL3wNZt88/HRz9xH8+Pnjh9vH24f7kgJdTpbjHZ8/Xt9VQKZI"
    "fLwK5PVxuwJbb3okbyNix7j4zia7UcbQw+1o+/c8Qc5ROOfG4lrks/JalldqnC5XYOoNmC"
    "07B7K5pyHqGYvFvBnmFDH5LVZAV7pkObENlBm7ZIhSojB8lUBntBZnY5wnfqB9nVNGax2M"
    "/G52VYMWJXop6XE7tx0JhvshojXR8HRquDkcLkltPLzPsdjDq3HvW/KbeIHpFFGnwY1jFc"
    "4+pQa17Wu8IMwd+cq6JlmJoRey3rZl5lKiSNpSop2SWvvXGOXflVWVSpR/VxdTWmnWSrVH"
    "8vpSSFVXua3LQyzx2TxEk4Lh2PA3MU9yjl6I+K4PNufwNSBQYYQr3b8C9XF7gCul1sSgtq"
    "HMYPe7BlbFEkCD1JIqi0W9MepN6huqvL2J3Tc9fOpICCmiNdd1pTPDzQEkQbnz+FH5Si15"
    "m9YQfMmu4y7OkYi7ZDkc+kHgMyQWTiBhLx21MahDMfN2E4Oyt923H3NKwncmsl1g6aFob9"
    "+DSS6qFta07hFghcMeBGb1q/neqSutBRYrrRrS6iEOfd2+GDmxdVea1ISFcy6MymeEFZph"
    "3ca3wtobd6XtVmgCxwDJd220Dkp2uxbN1qLkDRktQ5XTrkCzFai7Ckkdaq27CumI7RNKIq"
    "XwKgHMiY8bwG5Emn6SFrc61JRNDTfGmiJJqhVsGjxgBDz4+hUDstdCcms7wt6cCOjA+HXN"
    "VfBmrB1MfrKRJ63Ik1hjE1cnIe/fdROnJzr1KSf19Skn9iLh/cT0UqWk6U8WyXsBcds+JU"
    "XiazNV3dU6tV3ksrbzW2xn681bb96uRQwmdGfIa7YOVVa7Bg0Tihn3Q4lQo2VQcduV0F+J"
    "bvi1NwLk2ouPC5PDjb7teEms5d3upBSnG0Z7hy5H36LJbhv/7wf5biiJ/6bLpVYTpenNiq"
    "K0+BqNTeNQ1VcMkAUGGS+YQQYgoGQBCA5kSEuMMRIKrSGWSbYhZYiDCaHAV0TItvTMNygr"
    "Qz1lVdQbVBSk7sx/UfZpWHtxV4HNFj0YFD348jOj+BRBt6NplcXmCxjHdl4g9SUQuudLJX"
    "pbDZF10kEuRaoImbpZXk5tIUwhnBFliFEJYEZr4csSHdy5ptZMKK2yNFaWv0aEQ10ZzYmt"
    "kGa3Y1GItX/kOfFxA9gNb+4aUd+dDVb9uGRiuMaDgzlJZ9qtHEuvldHp+eX51dnFeRaKzE"
    "bWRSA35xG8IMoMq5QLLDZ8o3fWLX9TBggn5D1E9/REL19jXcLGasYGwRypEgl+eHy4rzvP"
    "y1gqKMttAvwJZOLbAaK9BlwJxnpbqmo2SXCEiS6vG0kfsPfrNP76PxrUfR8="
)
