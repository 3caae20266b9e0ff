# The bot's image. scripts/deploy builds and starts it; see docs/deployment.md.
# Any Debian or Ubuntu base with Python 3.11 or later and venv will do.
ARG BASE_IMAGE=python:3.13-slim
FROM $BASE_IMAGE

ARG PIP_INDEX_URL
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /opt/source

# Dependencies first, so that an upgrade of the code alone downloads next to nothing.
# uv installs them in a fraction of pip's time, and is not kept.
COPY pyproject.toml ./
RUN python3 -m venv /opt/venv \
    && python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        > requirements.txt \
    && pip install uv \
    && env ${PIP_INDEX_URL:+UV_DEFAULT_INDEX=$PIP_INDEX_URL} ${PIP_CERT:+SSL_CERT_FILE=$PIP_CERT} \
        uv pip install --python /opt/venv --no-cache --compile-bytecode -r requirements.txt \
    && pip uninstall --yes uv

COPY README.md ./
COPY sandbox_image sandbox_image
COPY nonebot_plugin_nekro nonebot_plugin_nekro
RUN pip install --no-deps .

WORKDIR /app
COPY bot.py ./
ENV HOST=0.0.0.0 PORT=8021 LOCALSTORE_USE_CWD=true PYTHONUNBUFFERED=1
# The engine mounts parts of these into the sandbox's containers, so they have to be volumes.
VOLUME /app/data /app/cache
EXPOSE 8021
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-S", "-c", "import os, socket; socket.create_connection(('127.0.0.1', os.environ['PORT']))"]
CMD ["python", "bot.py"]
