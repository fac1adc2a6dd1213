# From the top of the repository: docker build -f deploy/Dockerfile -t trimtab:0.2.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 /var/lib/trimtab
COPY --from=build /out/bin/trimtab /usr/local/bin/trimtab
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /etc/trimtab
ENV TRIMTAB_LISTEN=0.0.0.0:7410 TRIMTAB_STATE=/var/lib/trimtab/state
VOLUME /var/lib/trimtab
EXPOSE 7410
ENTRYPOINT ["trimtab"]
CMD ["run", "--token-file", "/run/secrets/trimtab/admin"]
