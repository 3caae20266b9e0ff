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
CREATE TABLE IF NOT EXISTS "nekro_credential" (
    "id" INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    "kind" VARCHAR(16) NOT NULL,
    "digest" VARCHAR(128) NOT NULL UNIQUE,
    "name" TEXT NOT NULL,
    "created" BIGINT NOT NULL
) /* The console's password, a login or an API token. Only a hash of each is kept. */;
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
    "eJztXG1v2zYQ/iuCv7QDssBxXjcMA5Kg61IkcZG4Q4GiEGiJsQlLpEpSSb2u/32kJEuyTN"
    "mUYtmOwk+JyTuJeng6Pnc88UcHwwkl+5djwO/IU+d360cHAx+Kfwo9e1YHBEHaLn9zMPQy"
    "SdsRkpHYkHEKHC56HoDHoGhyIXMoCjgiWLTi0PNkI3GEIMKjrCnE6FsIbU5GkI8hFR1fvo"
    "pmhF34HbLZz2BiPyDouXOjncCpvHnUYfNpEDWKwdO/IlF5v6HtEC/0cU48mPIxwam8GI9s"
    "HUEMKeDQzT2CHGHyvLOmeLSigdMQpsN0swYXPoDQ47lHHtpZW8e2b/sD+/7dwLY7FUByCJ"
    "YAI8xZhIAPvtsexCM+Fj97x8c/4xtlSMRi8o7/nN9d/n1+91ZI/SJvScQ8xVN4m3T14r6f"
    "0UUAB/FlIuhzliH/LoA9gN/5As4z0fUAPWvIkM4sLIW10xDQS3AdvPs8kFf2Gfvm5eF8e3"
    "P+OULanyY91/3b9zPxHPyX1/2LCPUM5YCiR4HNItAXhHgQYLVh57QKmA+FWlOgpy2bxf2i"
    "37+ew/3iqgjsp5uLd3dvD6JJEEKIR81Xt4MC2sBxSIi5plnnpI1lV7bsMWKc0Kn9QImvMG"
    "80usJcbd1FzQL4KJ6SJsDvNuW+R3IEv/7W6x0enva6hydnx0enp8dn3TMhGw13set02Stx"
    "9V4a99wcqKydo0doA4W9L4N/Ts1gr4+9pC0Pk9xiKhuGwJk8AeraCz2kR8pkF7v8nl9sAR"
    "iMIizlc8sBx1zuBjImOtREL9e5muv5sXDjdO9LR7JKO2FrOPSHQkzIzLcno7GR2/laShCR"
    "W83WY/n1GPl2CeIGPUw5Z8zPly5Jz+tsbpl9iVw99zLH70glU890NufTW2LwhkBug0DmHH"
    "4FdzKv1QLYN+BOJuLBKuVVEvkWuuuDEw14D05K0ZVd8+BypMqjLPPUMw3jp2v7aQbF09KK"
    "rmNOyXgOHc+RQFYhV1jQaAHMm14XKfEUYN/7wPNKXcpMpzXh/GHv9CT1IPLHMp9xf3N+fb"
    "3oJHhinxpWOxM15lrZXF3IAfLYItAfmBh4EeicdAHrW4JhY2D/8RBiRyJpDUPkcYTZvosc"
    "/ue2JqGYSnVdiCvuEWRKZougwhYBCblDVKtZOW/IqbSQER/2NGjDYa+UNciugt8NKVZSs6"
    "WkOFOqtYglybidwfiVZaUvKRTeiCPglVQgzPXvra5DSOW10tOdwRhacgqEw3zDrAAw9kSo"
    "u2cByyMjhC1CLYCt849XFicTiPetPvamoncM2NgiDxYEzthCzJrAgO93ClO8/qs/o0ZC9W"
    "I9O/+dvD27nv7uHRydHp0dnhylb1HasuzlWZ3YNhmSBjMkLhpBpmDi5fBmGq2r7Tnoneng"
    "2zsrB1j2FfYLTC3PBiIdsSZF0FTiNTklk+97gcTmnhNastmedq2mM4EXCp5gy7qXBvbbv3"
    "Ti68sr57dbQwbp7P/o1tGPr89hGuvYbH8hZGPLe+3ZlOqumplGC2lJI+ltU8+wGZzzjkgX"
    "57yOwVlzuyZ18hWAnlMySOsh/Qi8UJdyp7KtAHcTrHs3qN9HSBnBQE3+cp0a9C8WXj/z06"
    "Vy6gCx3CesN0rcofD75EjDF5wclboC2bWCt1HiB7r7jpmw8Q0vyjfcQ84FEiWBYda52jew"
    "WLiJqJA5JIhe42h4z4r7XkvQ11iGOZ0LbVo2U2iFZ9hE0fRW17idwnddq9xKvqus8Sjju0"
    "1WeGxxUduVJWmAfEjVC1LatXo5ksWpdHtE1eQczfc9O+VKG1mqxABGI0jtGrXjBU2zp1S7"
    "hhw+QsxtOWTNYG1eoRW2vvktVKLY0lCiPRM1G9WVUf43IVoaKM9EjTXXwJlDPxASVLFeLi"
    "3dndMz1buVDviIxlWBnmQarTDxpmt3AzD1CFCQcGWkl5M21fxzZUJE/XFayUqXVzDrXb3C"
    "LFLpM7WiikG9Nup1vlcr6r7679Z2JIUUUlySQUp69lYnkIRk4/mj+aNjzJEx246qTUpp6y"
    "mlnTuGoK22vpDGq2LaOZUWWvb645HsuBfdL4wLGluOSzzEdiUuMV++Nm6t8dftmiFIJmyC"
    "jxrn6srCKTv63FLhGZatewuqrQk+Nrz8CdcQeFCOtdY8KNXNXNSbCx95YqmBYiyqhXLZNB"
    "Q1zQzUm4Gyuk914rSs7vMV8xNKQqXxKgHMhF83gLuRN/pUfiLxJ/3ziEPt04g7fQwtF0zf"
    "MCtkUJ6wIGbdgtgNiIDOGk6j3zKNsHiWQzXVHSxlMoknrcSTmOMqoU4i3hQV3+KBA12d8w"
    "a65ccNdM1Xk9tJ6c2ckmY8mRdvBcSbjikpFI/NeEX+nNcy3Pk53NlE8yaaN3MRgQmcMXTr"
    "zUNR1cxBzfJgxpEvEao1DSptMxMv7fCfc0iRM+4sRrVJx96SmBZkIjvzJc1r+Yymsa84Hy"
    "FlFQtQcyqtYOUbCHzkO1UB4US8hegedPWC92XR+2L4TjCHqqjyw33/tozcpSoFlGXdrfWf"
    "JbOgLxDtJeBKMJZHmMVgUoJDGB/R6CrRBbZ+XsHP/wG4s+p6"
)
