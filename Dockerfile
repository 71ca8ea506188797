# For amd64 and arm64: docker buildx build --platform linux/amd64,linux/arm64 .
# Unlike scripts/release, it does not optimise for a profile, so its narthex takes more CPU.
# For the image of narthex-aws, add --target narthex-aws.
FROM rust:1.95-bookworm AS source
RUN apt-get update && apt-get install -y --no-install-recommends cmake golang-go libcap2-bin libclang-dev
WORKDIR /source
COPY . .

FROM source AS build-aws
RUN cargo build --locked --release --package narthex-aws
RUN scripts/image-root target/release/narthex-aws /image

FROM scratch AS narthex-aws
COPY --from=build-aws /image/ /
USER 101:82
EXPOSE 9443 61779
ENTRYPOINT ["/narthex-aws"]

FROM source AS build
RUN cargo build --locked --profile dist --bin narthex
RUN scripts/image-root target/dist/narthex /image

FROM scratch AS narthex
COPY --from=build /image/ /
USER 101:82
EXPOSE 80 443 8443 10254
ENTRYPOINT ["/narthex"]
