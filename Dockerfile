# Untested: no container engine has built this file. See docs/install.md.
#
#   docker build -t flowbridge .                    the static binary alone
#   docker build -t flowbridge-jms --target jms .   with a JDK, for jms connections

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && scripts/notices bin/THIRD-PARTY-NOTICES.txt && mkdir /empty

FROM eclipse-temurin:17-jdk AS jms
COPY --from=build /src/bin/flowbridge /usr/bin/
COPY --from=build /src/bin/THIRD-PARTY-NOTICES.txt /usr/share/doc/flowbridge/
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENTRYPOINT ["flowbridge"]
CMD ["run", "/etc/flowbridge"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/flowbridge /usr/bin/
COPY --from=build /src/bin/THIRD-PARTY-NOTICES.txt /usr/share/doc/flowbridge/
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
# The data folder is .flowbridge in here, so no command needs --data.
WORKDIR /data
VOLUME /data
ENTRYPOINT ["flowbridge"]
CMD ["run", "/etc/flowbridge"]
