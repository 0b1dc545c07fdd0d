# Build from the repository's root: docker build -f deployments/Dockerfile -t holdfast .
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:nonroot

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -o /out/ \
    -ldflags="-s -w -X github.com/holdfast/holdfast/internal/version.stamped=${VERSION}" ./cmd/...

FROM ${BASE_IMAGE}
COPY --from=build /out/ /usr/local/bin/
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# Probes and scrapes come from outside the container.
ENV HTTP_ADDR=:9464
EXPOSE 9464
# Or stock-projector, approval-view, stock-service.
CMD ["holdfast", "--help"]
