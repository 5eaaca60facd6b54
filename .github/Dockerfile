# The image for `kubectl debug`. Its context has each Linux archive unpacked, in `amd64` and `arm64`.
FROM debian:stable-slim
ARG TARGETARCH
COPY $TARGETARCH /usr/local
ENV TENURE_CACHE_DIR=/var/tmp
WORKDIR /var/tmp
