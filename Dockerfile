# Any Debian or Ubuntu image with Python 3.10 or later will do. No torch: the `setup` input installs the project's own.
ARG BASE_IMAGE=python:3.12-slim-bookworm
FROM ${BASE_IMAGE}

LABEL org.opencontainers.image.title="regress" \
      org.opencontainers.image.description="A performance gate for pull requests on ML kernels and compilers" \
      org.opencontainers.image.licenses="MIT"

# Inductor compiles C++ against Python's headers, which Debian's own Python keeps in a package apart.
# A `setup` that `regress init` writes may link to Google Benchmark, or fetch pixi with curl.
# The mounted workspace belongs to the runner's user, and a project's build may well call git in it.
RUN apt-get update \
    && headers=$(python -c "import os, sysconfig; print('' if os.path.exists(sysconfig.get_path('include') + '/Python.h') else 'python3-dev')") \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl g++ git git-lfs libbenchmark-dev make pkg-config tini $headers \
    && rm -rf /var/lib/apt/lists/* \
    && git lfs install --system --skip-repo \
    && git config --system --add safe.directory '*'

# The tool's environment stays off PATH, so a suite never sees its packages.
COPY pyproject.toml README.md LICENSE /opt/regress-source/
COPY regress /opt/regress-source/regress
RUN python -m venv /opt/regress \
    && /opt/regress/bin/pip install --no-cache-dir '/opt/regress-source[s3,dashboard]' \
    && rm -rf /opt/regress-source

ENV PYTHONDONTWRITEBYTECODE=1

# No shell in between: dash drops variables such as INPUT_GITHUB-TOKEN. -I keeps the workspace off the module path.
# The runner passes no --init, so tini collects the processes that benchmarks leave behind.
ENTRYPOINT ["tini", "-s", "--", "/opt/regress/bin/python", "-I", "-m", "regress"]
CMD ["action", "--isolate"]
