ARG BASE_IMAGE=python:3.13-slim

FROM $BASE_IMAGE AS build
WORKDIR /src
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements.txt ./
RUN python -m venv /opt/daemonguard \
    && /opt/daemonguard/bin/pip install --no-deps --only-binary :all: --requirement requirements.txt
COPY . ./
RUN /opt/daemonguard/bin/pip install --no-deps . \
    && /opt/daemonguard/bin/pip check

FROM $BASE_IMAGE
# The base has no bytecode, and a read-only container would compile Python's own library at each start.
RUN python -m compileall -q -x 'site-packages|/tests?/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/daemonguard /opt/daemonguard
ENV PATH=/opt/daemonguard/bin:$PATH HOME=/ PYTHONUNBUFFERED=1
# Numeric, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8443 9090
ENTRYPOINT ["daemonguard"]
CMD ["--help"]
