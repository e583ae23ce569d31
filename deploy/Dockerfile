# From the repository's root: docker build -f deploy/Dockerfile -t perdure .
ARG BASE=python:3.12.12-slim-bookworm

FROM ${BASE} AS build
# Such as "mcp,azure".
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
# perdure/ holds relative symlinks to the other three, so they must stay its siblings.
COPY perdure perdure
COPY workflows workflows
COPY activities activities
COPY worker worker
RUN python -m venv /opt/perdure \
 && /opt/perdure/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM ${BASE}
RUN groupadd --gid 10001 perdure \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/perdure --create-home --shell /usr/sbin/nologin perdure
COPY --from=build /opt/perdure /opt/perdure
ENV PATH=/opt/perdure/bin:$PATH \
    PERDURE_HOME=/var/lib/perdure/state \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1
WORKDIR /etc/perdure
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
ENTRYPOINT ["perdure"]
CMD ["worker", "--log-format", "json"]
