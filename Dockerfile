FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/denizen/bin:$PATH
WORKDIR /source
RUN python -m venv /opt/denizen
# Plain torch is a CUDA build of several GB. The version is the Makefile's.
RUN pip install --no-deps torch==2.13.0+cpu --index-url https://download.pytorch.org/whl/cpu
COPY . .
RUN pip install --constraint constraints.txt . torch==2.13.0

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /site denizen \
    && install -d -o denizen -g denizen -m 700 /site
COPY --from=build /opt/denizen /opt/denizen
# With HOME and USER set, the image also runs under an id that has no account.
ENV PATH=/opt/denizen/bin:$PATH HOME=/site USER=denizen HEALTH_PORT=8300 \
    XDG_CACHE_HOME=/site/.cache HF_HOME=/site/.cache/huggingface
USER 1000
WORKDIR /site
VOLUME /site
EXPOSE 8300
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m CMD ["python", "-I", "-c", \
    "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['HEALTH_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["denizen"]
CMD ["run"]
