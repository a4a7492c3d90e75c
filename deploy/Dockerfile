# From the root of the checkout:
#   docker build -f deploy/Dockerfile -t paidhook .
#   docker run --stop-timeout 30 -p 8080:8080 -p 127.0.0.1:8081:8081 --env-file paidhook.env \
#     -v ./paidhook.toml:/etc/paidhook/paidhook.toml:ro -v paidhook:/var/lib/paidhook paidhook
# In paidhook.toml, listen on 0.0.0.0, take secrets from the environment, and for SQLite set
#   database = "sqlite:/var/lib/paidhook/paidhook.db"

FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package paidhook && install -d -m 700 /state

# It has the C library and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/paidhook /usr/local/bin/paidhook
COPY --from=build --chown=nonroot:nonroot /state /var/lib/paidhook
ENV PAIDHOOK_CONFIG=/etc/paidhook/paidhook.toml
VOLUME /var/lib/paidhook
EXPOSE 8080 8081
ENTRYPOINT ["paidhook"]
CMD ["serve"]
