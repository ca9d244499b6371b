# Build it from the repository's top:
#   docker build -f deploy/Dockerfile -t sinkworker .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION COMMIT
RUN cli=github.com/sinkworker/sinkworker/cmd/sinkworker/cli && \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X $cli.releaseVersion=$VERSION -X $cli.releaseCommit=$COMMIT" \
      -o /image/usr/local/bin/ ./cmd/sinkworker && \
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    install -D -m 644 LICENSE /image/usr/share/doc/sinkworker/LICENSE && \
    install -d -m 1777 /image/tmp && \
    install -d /state

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state /var/lib/sinkworker
USER 65532:65532
# The default state.dir, and any relative path in a config, lie under this.
WORKDIR /var/lib/sinkworker
VOLUME /var/lib/sinkworker
# The REST API is on loopback until CONNECT_LISTENERS=HTTP://:8083 opens it,
# which needs authentication: CONNECT_REST_BASIC_AUTH_FILE.
EXPOSE 8083
ENTRYPOINT ["/usr/local/bin/sinkworker"]
CMD ["run"]
