# For amd64 and arm64: docker buildx build --platform linux/amd64,linux/arm64 .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libcap2-bin
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist --bin narthex
RUN scripts/image-root target/dist/narthex /image

FROM scratch
COPY --from=build /image/ /
USER 101:82
EXPOSE 80 443 8443 10254
ENTRYPOINT ["/narthex"]
