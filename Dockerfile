# For a GPU or a CPU: docs/hosting.md has the commands. PyTorch's default build brings its own CUDA libraries.
FROM python:3.11.14-slim-bookworm

# A Space runs a container as uid 1000.
RUN useradd --create-home --uid 1000 user
USER 1000
ENV HOME=/home/user \
    PATH=/home/user/venv/bin:$PATH \
    HF_HOME=/home/user/.cache/huggingface \
    GRADIO_SERVER_NAME=0.0.0.0 \
    GRADIO_SERVER_PORT=7860 \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1
# Made here, so that a volume that is mounted on the cache belongs to the user.
RUN mkdir -p "$HF_HOME" /home/user/app && python -m venv /home/user/venv
WORKDIR /home/user/app

# torch first, so that a change to the source does not fetch it again. constraints.txt pins every version.
ARG TORCH_INDEX=https://pypi.org/simple
COPY --chown=1000:1000 constraints.txt ./
RUN pip install --constraint constraints.txt --extra-index-url "$TORCH_INDEX" torch
COPY --chown=1000:1000 . ./
RUN pip install --constraint constraints.txt .

EXPOSE 7860
# The first start downloads a model. The route answers with an error until it is ready.
HEALTHCHECK --interval=30s --timeout=10s --start-period=30m \
    CMD ["python", "-c", "import os, urllib.request as web; web.urlopen('http://127.0.0.1:%s/health' % os.environ['GRADIO_SERVER_PORT'])"]
ENTRYPOINT ["canvas-app"]
